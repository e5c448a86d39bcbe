"""What never reaches the brain's remote, on any branch, and what still does."""

import base64
import bz2
import gzip
import io
import json
import lzma
import os
import re
import zipfile
from pathlib import Path

import pytest

from hermesctl.base import files
from hermesctl.services.git import contents, sync
from support import tools
from support.brain import MEMORY, Lab

RANDOM = "Zq81Xw55Lm20Pa77Rt" + "k3Vb9Nc4Hs6Jd2Gf8Y"
TOKEN = "ghp_" + RANDOM
PRIVATE = "The spare door key lies under the third flowerpot."


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


def everything(lab):
    """Each object that a clone of the remote gets."""
    objects = lab.on_remote("rev-list", "--objects", "--all")
    return objects + "".join(lab.on_remote("cat-file", "-p", line.split()[0]) for line in objects.splitlines())


def follow(lab, said):
    tools.run("sh", "-c", f"{re.search('`(git pull .*?)`', said)[1]} && git push -q", cwd=lab.owner.path)


def test_keys_and_files_of_credentials_stay_out_and_ordinary_notes_go_in(lab):
    files.write_json(lab.folder / "home/mcp-tokens/wiki.json", {"access_token": "plain-login"})
    withheld = {
        MEMORY: f"one\nThe forge takes {TOKEN}\n",
        "skills/a/run.sh": f"curl https://hooks.slack.com/services/T0A/B0B/{RANDOM}",
        "skills/a/login": json.dumps({"refresh_token": "any-form-at-all"}),
        "skills/a/note.md": "I log in with plain-login",
        f"skills/a/{TOKEN}.md": "a",
        **dict.fromkeys(("prod.env", ".envrc", "skills/.env.staging", "old/mcp-tokens/a.json", ".netrc"), "A=horse"),
    }
    ordinary = {
        "skills/b/SKILL.md": f"Since {lab.agent.git('rev-parse', 'HEAD')}, set GITHUB_TOKEN=ghp_{'x' * 36}.",
        "skills/b/.env.example": "AWS_ACCESS_KEY_ID=AKIA" + "IOSFODNN7EXAMPLE",
        "skills/b/reply.json": json.dumps({"access_token": "<your token>"}),
    }
    for name, text in (withheld | ordinary).items():
        lab.agent.write(name, text)
    (lab.agent.path / "wide.txt").write_text(TOKEN, encoding="utf-16")
    said = lab.failure()
    assert f"{MEMORY} holds what looks like a GitHub token, in line 2" in said
    assert RANDOM not in said + everything(lab) + (lab.agent.path / ".git/hermes-host.json").read_text()
    assert set(lab.on_remote("ls-tree", "-r", "--name-only", "main").split()) == {MEMORY, *ordinary}


def zipped(content):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("first", "harmless")
        archive.writestr("second", content)
    return stream.getvalue()


def test_a_secret_stays_out_however_its_file_is_saved(lab):
    line = f"Log in with {TOKEN}\n" * 9
    withheld = {
        **{f"{name}.txt": line.encode(name) for name in ("utf-16-le", "utf-16-be", "utf-32")},
        "login.txt": json.dumps({"refresh_token": "any-form-at-all"}).encode("utf-8-sig"),
        "appended.txt": b"Notes\n" + "managed-secret".encode("utf-16-le"),
        **{f"a.{module.__name__}": module.compress(line.encode()) for module in (gzip, bz2, lzma)},
        "a.zip": zipped(gzip.compress(b"managed-secret " * 9)),
        "huge.gz": gzip.compress(b"a" * (contents.MAX_UNPACKED + 1), 1),
        "manifest.yaml": b"value: " + base64.b64encode(b"managed-secret\n"),
        **dict.fromkeys(("prod.env.txt", "prod.env~", "auth.json.old", "env.production"), b"A=horse"),
    }
    ordinary = {"b.zip": zipped("notes"), "cut.gz": gzip.compress(b"notes")[:-9], "cut.zip": b"PK\3\4", "env.txt": b"a"}
    for name, content in (withheld | ordinary).items():
        (lab.agent.path / name).write_bytes(content)
    assert "huge.gz is larger than 50 MB when it is unpacked" in lab.failure()
    assert set(lab.on_remote("ls-tree", "-r", "--name-only", "main").split()) == {MEMORY, *ordinary}


def test_each_file_of_a_large_commit_is_screened(lab):
    for number in range(60):
        lab.agent.write(f"{number:02}.md", TOKEN + "\n" * number if number % 29 == 0 else "\u00e9\r\n" * number)
    lab.agent.git("add", "-A")
    lab.agent.git("commit", "-qm", "Notes")
    assert re.findall(r"(\d+)\.md holds", lab.failure()) == ["00", "29", "58"]


@pytest.mark.parametrize("where", ["file", "message"])
def test_a_key_in_the_agents_own_commit_reaches_no_branch(lab, where):
    lab.owner.push(MEMORY, "owner\n")
    lab.agent.write(MEMORY, TOKEN if where == "file" else "a")
    lab.agent.git("commit", "-qam", TOKEN if where == "message" else "Note")
    lab.agent.write(MEMORY, "agent\n")
    assert "Not pushed" in lab.failure()
    assert RANDOM not in everything(lab)


def test_an_example_that_the_owner_has_pushed_passes(lab):
    lab.agent.write("skills/a/SKILL.md", f"A token looks like {TOKEN}.")
    lab.failure()
    lab.owner.push("examples.md", f"{TOKEN}\n")
    lab.synced()
    assert TOKEN in lab.on_remote("show", "main:skills/a/SKILL.md")


def test_a_withheld_secret_stays_withheld_after_its_rotation(lab):
    lab.agent.write(MEMORY, "one\nmanaged-secret\n")
    lab.failure()
    files.write(lab.folder / "managed/.env", "BOT_TOKEN=another-value\n")
    lab.agent.write(MEMORY, "one\nIt was managed-secret.\nmore\n")
    lab.agent.write("managed-secret.md", "a")
    said = lab.failure()
    assert f"{MEMORY} holds the earlier value of a secret" in said
    records = "".join(path.read_text() for path in lab.agent.path.glob(".git/hermes-host*"))
    assert "managed-secret" not in said + everything(lab) + records
    lab.agent.write(MEMORY, "one\nmore\n")
    (lab.agent.path / "managed-secret.md").unlink()
    lab.synced()


@pytest.mark.parametrize("damage", [lambda path: path.write_text(""), lambda path: os.truncate(path, 30), Path.unlink])
def test_a_damaged_record_of_withheld_secrets_lets_none_out(lab, damage):
    lab.agent.write(MEMORY, "one\nmanaged-secret\n")
    lab.failure()
    files.write(lab.folder / "managed/.env", "BOT_TOKEN=another-value\n")
    records = sorted(lab.agent.path.glob(".git/hermes-host-withheld*"))
    for path in records:
        damage(path)
        assert "holds the earlier value of a secret" in lab.failure()
    damage(records[0])
    records[1].write_text("")
    assert "is damaged, so nothing is pushed" in lab.failure()
    assert "managed-secret" not in everything(lab)


def purge(lab):
    """A file and a line reach the agent, and the owner then rewrites the history without them."""
    lab.owner.write("door.md", f"{PRIVATE}\n")
    lab.owner.push(MEMORY, "one\nThe safe opens with the cat's birthday.\n")
    lab.synced()
    lab.owner.git("reset", "-q", "--hard", "HEAD~")
    lab.owner.git("push", "-qf")


@pytest.mark.parametrize(
    "line",
    [
        "true",
        "echo more >>door.md",
        "mv door.md moved.md",
        "cp door.md copy.md; echo more >>copy.md",
        f"sed -i 's/birthday/birthday, I think/' {MEMORY}",
        "git update-ref -d HEAD",
    ],
)
def test_what_was_purged_returns_on_no_branch(lab, line):
    purge(lab)
    tools.run("sh", "-c", line, cwd=lab.agent.path)
    lab.agent.write("new.md", "new")
    said = lab.failure()
    assert not re.search("flowerpot|birthday|door.md", everything(lab))
    lab.agent.write("later.md", "later")
    follow(lab, said)
    lab.synced()
    assert not re.search("flowerpot|birthday|door.md", everything(lab))
    assert [lab.agent.read(name) for name in (MEMORY, "new.md", "later.md")] == ["one\n", "new", "later"]
    assert not (lab.agent.path / "door.md").exists()
    assert PRIVATE in lab.agent.git("log", "--patch", "--glob=refs/hermes-host/before-rewrite")


def test_a_note_beside_a_purged_line_is_carried_over(lab):
    purge(lab)
    lab.agent.write(MEMORY, lab.agent.read(MEMORY) + "two\n")
    said = lab.failure()
    assert (lab.failure(), len(lab.on_remote("rev-list", "--all").split())) == (said, 2)
    follow(lab, said)
    lab.synced()
    assert (lab.agent.read(MEMORY), "birthday" in everything(lab)) == ("one\ntwo\n", False)


def test_a_force_push_by_mistake_is_undone_by_the_advice(lab):
    purge(lab)
    tools.run("sh", "-c", lab.failure().rpartition(": ")[2], cwd=lab.agent.path)
    lab.synced()
    assert lab.on_remote("show", "main:door.md") == PRIVATE


def test_what_the_agent_pushed_by_itself_stays_purged(lab):
    lab.agent.push("door.md", PRIVATE)
    lab.owner.git("push", "-qf")
    lab.agent.write("new.md", "new")
    assert "history was rewritten" in lab.failure()
    assert PRIVATE not in everything(lab)


def test_the_edits_that_a_restore_sets_aside_bring_nothing_back(lab, monkeypatch):
    purge(lab)
    lab.agent.write("new.md", "new")
    side = sync.set_aside(lab.hosted(monkeypatch), lab.agent.path)
    assert (lab.on_remote("show", f"{side}:new.md"), PRIVATE in everything(lab)) == ("new", False)


@pytest.mark.parametrize("blank", ["", "\n", "\0\0\0"], ids=["empty", "a line end", "zeros"])
def test_emptying_most_of_the_brain_waits_for_the_owner(lab, blank):
    names = [MEMORY, "SOUL.md", "skills/a.md"]
    for name in names:
        lab.agent.write(name, f"text of {name}")
        lab.agent.write(f"{name}.empty", "")
    lab.synced()

    def empty():
        for name in names:
            lab.agent.write(name, blank)
        return lab.failure()

    said = empty()
    assert ("the emptying of 3 files" in said, lab.on_remote("show", "main:SOUL.md")) == (True, "text of SOUL.md")
    tools.run("sh", "-c", re.search(r"bring them back, run there: (.*)\)", said)[1], cwd=lab.agent.path)
    lab.synced()
    assert lab.agent.read("SOUL.md") == "text of SOUL.md"

    empty()
    lab.agent.git("commit", "-qam", "Tidy")
    assert "are deleted or emptied" in lab.failure()
    lab.agent.git("reset", "-q", "HEAD~")
    lab.owner.git("pull", "-q")
    lab.owner.git("rm", "-q", *names[1:])
    lab.owner.push(MEMORY, "")
    lab.synced()
    assert (lab.agent.read(MEMORY), (lab.agent.path / "SOUL.md").exists()) == ("", False)
