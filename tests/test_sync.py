"""hermesctl sync, and the jobs around it, with real git."""

import json
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import pytest

from hermesctl import resources
from hermesctl.audit import brain as audited
from hermesctl.base import files
from hermesctl.base.errors import Failure
from hermesctl.base.run import Run
from hermesctl.contract.desired import SYNC_JOB
from hermesctl.hermes import migrations
from hermesctl.resources import brain
from hermesctl.services.git import jobs, working_copy
from hermesctl.services.git.repo import Trouble
from support import roles, tools
from support.brain import MEMORY, Clone, Lab
from support.declare import desired


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


def test_both_sides_changes_arrive_and_caches_stay_out(lab):
    lab.owner.push("skills/a/SKILL.md", "theirs")
    for name in ("skills/é *'\n/SKILL.md", "memories/MEMORY.md.lock", "skills/.usage.json", "skills/.hub/x"):
        lab.agent.write(name, "vendor-model-v4-preview")
    (lab.agent.path / MEMORY).unlink()
    lab.synced()
    assert lab.on_remote("ls-tree", "-rz", "--name-only", "main") == "skills/a/SKILL.md\0skills/é *'\n/SKILL.md\0"
    assert lab.agent.read("skills/a/SKILL.md") == "theirs"


@pytest.mark.parametrize(
    "content",
    [
        *(
            "plain-horse",
            "https://a.example/0123456789abcdefg",
            "uuid-0000-1111-2222",
            "managed-secret",
            "oauth-secret",
            "tea@time-1",
            "a\n<<<<<<< HEAD\nb\n=======\nc\n>>>>>>> other\n",
            "a\n```\n<<<<<<< Updated upstream\nb\n=======\nc\n>>>>>>> Stashed changes\n```\n",
        ),
        "-----BEGIN OPENSSH " + "PRIVATE KEY-----\nb3BlbnNzaC1rZXktdjEAAAAA",
        pytest.param("x" * 5_000_001, id="oversized"),
    ],
)
def test_an_unfit_file_is_named_and_never_committed_while_the_rest_syncs(lab, content):
    lab.agent.write("note.md", f"it is {content}.")
    lab.agent.git("add", "note.md")
    lab.agent.write(MEMORY, "two\n")
    said = lab.failure()
    assert "note.md" in said
    assert content not in said
    assert "note.md" not in lab.agent.git("log", "--all", "--name-only")
    assert lab.on_remote("show", f"main:{MEMORY}") == "two"


def test_a_secret_that_the_agent_committed_itself_is_not_pushed(lab):
    lab.agent.write(MEMORY, "oauth-secret")
    lab.agent.git("commit", "-qam", "Oops")
    lab.agent.write(MEMORY, "clean\n")
    said = lab.failure()
    assert f"{MEMORY} holds the value of a secret" in said
    lab.agent.git(*said.partition("there: git ")[2].split())
    lab.synced()
    assert "oauth-secret" not in lab.on_remote("log", "--all", "--patch")


def test_a_repository_inside_and_an_unfinished_merge_are_refused(lab):
    Clone(lab.agent.path / "skills/cloned", lab.remote)
    lab.agent.write(".env", "NEW=1")
    assert ".env is a file of credentials; skills/cloned/ is a git repository of its own" in lab.failure()
    lab.agent.git("checkout", "-q", "--detach")
    assert "on no branch" in lab.failure()
    assert "on no branch" in working_copy.outcome(lab.agent.path).trouble


def test_a_skills_lock_file_an_example_of_a_conflict_and_a_folder_that_became_a_link_are_synced(lab):
    lab.agent.write("skills/a/uv.lock", "pins")
    lab.agent.write("skills/a/SKILL.md", "```\n<<<<<<< HEAD\na\n=======\nb\n>>>>>>> theirs\n```\n")
    lab.agent.write("skills/a/notes", "notes")
    lab.synced()
    (lab.agent.path / "skills/a").rename(lab.agent.path / "skills/b")
    (lab.agent.path / "skills/a").symlink_to("b")
    (lab.agent.path / MEMORY).unlink()
    lab.agent.write(f"{MEMORY}/inside", "a file became a folder")
    lab.synced()
    names = [f"{MEMORY}/inside", "skills/a", "skills/b/SKILL.md", "skills/b/notes", "skills/b/uv.lock"]
    assert lab.on_remote("ls-tree", "-r", "--name-only", "main").split() == names


ODD = {
    "mkdir .GIT; echo a >.GIT/a": "has a name that git refuses",
    f"rm {MEMORY}; mkfifo {MEMORY}": "is no plain file",
    "git -C ../owner worktree add -q ../agent/tree": "is a git repository of its own",
    "ln -s a oauth-secret": "has a secret in its name",
    "ln -s oauth-secret a": "holds the value of a secret",
    "echo A=unknown >.env": "is a file of credentials",
}


@pytest.mark.parametrize(("line", "reason"), ODD.items())
def test_an_odd_path_is_named_and_stops_nothing_and_is_not_pushed_if_the_agent_commits_it(lab, line, reason):
    tools.run("sh", "-c", line, cwd=lab.agent.path)
    lab.agent.write("fine.md", "fine")
    assert reason in lab.failure()
    assert lab.on_remote("ls-tree", "-r", "--name-only", "main").split() == ["fine.md", MEMORY]
    if tools.attempt("git", "add", "-A", cwd=lab.agent.path).returncode == 0:
        lab.agent.git("commit", "-qm", "Mine")
        said = lab.failure()
        assert ("Not pushed" in said, reason in said, "oauth-secret" in said) == (True, True, False)
        assert "Mine" not in lab.on_remote("log", "--all")


@pytest.mark.parametrize("how", ["rm -r skills", "git rm -qr skills; git -c user.name=a -c user.email=b commit -qm a"])
def test_deleting_most_of_the_brain_waits_for_the_owner(lab, how):
    for name in "abc":
        lab.agent.write(f"skills/{name}.md", name)
    lab.synced()
    tools.run("sh", "-c", how, cwd=lab.agent.path)
    lab.agent.write(MEMORY, "two\n")
    said = lab.failure()
    if advice := re.search("keep the files, run there: (.*)", said):
        tools.run("sh", "-c", advice[1], cwd=lab.agent.path)
        said = lab.failure()
    assert (lab.on_remote("show", "main:skills/a.md"), lab.on_remote("show", f"main:{MEMORY}")) == ("a", "two")
    tools.run("sh", "-c", re.search(r"bring them back, run there: (.*)\)", said)[1], cwd=lab.agent.path)
    lab.synced()

    shutil.rmtree(lab.agent.path / "skills")
    assert "the deletion of 3 files" in lab.failure()
    lab.owner.git("pull", "-q")
    lab.owner.git("rm", "-qr", "skills")
    lab.owner.push("gone.md", "on purpose")
    lab.synced()
    assert not (lab.agent.path / "skills").exists()


def test_what_takes_the_place_of_tracked_files_and_cannot_be_synced_is_named(lab):
    lab.agent.write("note", "a")
    lab.agent.git("tag", "main")
    assert lab.sync().returncode == 0
    tools.run("sh", "-c", "mv memories ../out; ln -s ../out memories; rm note; git init -q note", cwd=lab.agent.path)
    said = lab.failure()
    assert ("memories has become a link" in said, "is a git repository of its own" in said) == (True, True)
    assert lab.on_remote("show", f"main:{MEMORY}") == "one"


def test_a_side_branch_is_named_and_its_advice_ends_that(lab):
    lab.agent.git("checkout", "-qb", "try")
    lab.agent.write(MEMORY, "two\n")
    said = lab.failure()
    assert ("is on the branch try, and not on main" in said, lab.on_remote("branch")) == (True, "* main")
    tools.run("sh", "-c", said.partition("Run there: ")[2], cwd=lab.agent.path)
    lab.synced()
    assert lab.on_remote("show", f"main:{MEMORY}") == "two"


def test_a_conflict_loses_nothing_and_its_advice_ends_it(lab):
    lab.owner.push(MEMORY, "owner\n")
    lab.agent.write(MEMORY, "agent\n")
    assert lab.failure().startswith(f"Conflict in {MEMORY}")
    lab.agent.write("later.md", "more")
    side = lab.failure().partition("git merge ")[2].partition("`")[0]
    assert (lab.agent.read(MEMORY), lab.on_remote("show", f"main:{MEMORY}")) == ("agent\n", "owner")
    assert len(lab.on_remote("branch").splitlines()) == 2
    lab.owner.git("pull", "-q")
    lab.owner.git("merge", "-q", "-Xours", "--no-edit", side)
    lab.owner.git("push", "-q")
    lab.synced()
    assert (lab.agent.read(MEMORY), lab.agent.read("later.md")) == ("owner\n", "more")


@pytest.mark.parametrize("drops_a_file", [False, True])
def test_rewritten_history_is_not_brought_back(lab, drops_a_file):
    lab.owner.push("old.md", "old")
    lab.synced()
    old = lab.on_remote("rev-parse", "main")
    if drops_a_file:
        lab.owner.git("rm", "-q", "old.md")
    lab.owner.git("commit", "-q", "--amend", "--allow-empty", "-m", "Rewritten")
    lab.owner.git("push", "-qf")
    rewritten = lab.on_remote("rev-parse", "main")
    lab.agent.write(MEMORY, "two\n")
    if drops_a_file:
        assert "history was rewritten" in lab.failure()
        assert (lab.on_remote("rev-parse", "main"), lab.agent.read("old.md")) == (rewritten, "old")
    else:
        lab.synced()
    assert "+two" in lab.on_remote("log", "--all", "--patch")
    history = lab.on_remote("rev-list", "--all")
    assert (rewritten in history, old in history) == (True, False)


def test_an_unreachable_remote_a_stale_lock_and_runs_at_once(lab):
    lab.agent.write(MEMORY, "two\n")
    lab.remote.rename(lab.folder / "away")
    assert "cannot be reached" in lab.failure().splitlines()[0]
    (lab.folder / "away").rename(lab.remote)
    for name in ("index.lock", "refs/heads/main.lock"):
        (lab.agent.path / ".git" / name).touch()
    lab.agent.write(MEMORY, "three\n")
    with ThreadPoolExecutor() as pool:
        assert [result.returncode for result in pool.map(lambda _: lab.sync(), range(3))] == [0, 0, 0]
    assert lab.on_remote("show", f"main:{MEMORY}") == "three"


@pytest.mark.parametrize("step", ["commit", "merge-tree", "push", "merge"])
def test_a_kill_half_way(lab, step):
    lab.owner.push("theirs.md", "their whole text")
    lab.agent.write(MEMORY, "two\n")
    half_written = "printf their > theirs.md; touch .git/index.lock;" if step == "merge" else ""
    script = (
        f'#!/bin/sh\n[ "$5" != {step} ] || {{ {half_written} kill -9 $PPID; exit; }}\nexec {shutil.which("git")} "$@"\n'
    )
    files.write(lab.folder / "bin/git", script, 0o755)
    assert lab.sync(PATH=f"{lab.folder}/bin:{tools.BIN}:/usr/bin").returncode == -9
    lab.synced()
    assert (lab.agent.read(MEMORY), lab.agent.read("theirs.md")) == ("two\n", "their whole text")


def test_a_live_gits_lock_is_respected(lab, monkeypatch, agent):
    (lab.agent.path / ".git/index.lock").touch()
    monkeypatch.setattr("time.monotonic", iter(range(0, 10_000, 6)).__next__)
    with subprocess.Popen(["git", "cat-file", "--batch"], cwd=lab.agent.path, stdin=subprocess.PIPE):
        assert "Another git process" in jobs.run(agent, SYNC_JOB)


@pytest.fixture
def agent(lab, monkeypatch):
    return lab.hosted(monkeypatch)


def test_a_failure_is_told_once_and_again_if_it_was_not_delivered_or_comes_back(lab, agent):
    def told(content):
        lab.agent.write("note.md", content)
        return bool(jobs.run(agent, SYNC_JOB))

    assert list(map(told, ["fine", "oauth-secret", "oauth-secret", "fine", "oauth-secret"])) == [0, 1, 0, 0, 1]
    files.write(agent.home / "cron/jobs.json", json.dumps({"jobs": [{"name": SYNC_JOB, "last_delivery_error": "x"}]}))
    assert told("oauth-secret")


@pytest.mark.parametrize(
    "line",
    [
        "git checkout -qb try; git push -qu origin try",
        "git config remote.origin.pushurl ../other.git",
        'git config url.../other.git.pushInsteadOf "$(git config remote.origin.url)"',
    ],
)
def test_a_declared_brain_that_would_go_elsewhere_is_not_synced_and_is_a_finding(lab, agent, line):
    tools.run("git", "init", "-q", "--bare", lab.folder / "other.git")
    tools.run("sh", "-c", line, cwd=lab.agent.path)
    lab.agent.write(MEMORY, "two\n")
    [found] = audited.brain(SimpleNamespace(agent=agent))
    assert jobs.run(agent, SYNC_JOB) == found.message
    assert tools.run("git", "-C", lab.folder / "other.git", "branch") == ""
    assert "two" not in lab.on_remote("log", "--all", "--patch")


def test_the_gitignore_of_an_earlier_starter_is_renewed(lab):
    lab.agent.write(".gitignore", "*.lock\n*.tmp\n*.bak\n*.bak.*\nmine\n")
    migrations.renew_gitignore(lab.agent.path, Run())
    assert lab.agent.git("check-ignore", "uv.lock", "USER.md.lock", "mine").split() == ["USER.md.lock", "mine"]


def test_a_pull_keeps_local_work(lab, agent):
    lab.agent.write(MEMORY, "edited\n")
    lab.owner.push("new.md", "new")
    jobs.pull(agent, lab.agent.path, None)
    assert (lab.agent.read("new.md"), lab.agent.read(MEMORY)) == ("new", "edited\n")
    lab.owner.push(MEMORY, "theirs\n")
    with pytest.raises(Trouble, match="local work is in the way"):
        jobs.pull(agent, lab.agent.path, None)
    lab.agent.git("checkout", "-qb", "proposal")
    jobs.pull(agent, lab.agent.path, None)
    assert (lab.agent.git("show", f"main:{MEMORY}"), lab.agent.read(MEMORY)) == ("theirs", "edited\n")


def brain_at(path, lab):
    return replace(roles.tasks_of(desired(brain=str(lab.remote)), "brain")["brain"], path=str(path))


def test_files_in_the_way_are_moved_in_and_handed_back(lab, agent):
    for name, text in {MEMORY: "the host's", "skills/mine/SKILL.md": "mine", "SOUL.md": "soul"}.items():
        files.write(agent.home / name, text)
    wanted = brain_at(lab.folder / "brain", lab)
    resources.apply_and_keep(wanted, "brain", Run())
    assert (agent.home / MEMORY).read_text() == "one\n"
    everything = lab.on_remote("log", "--patch", "main")
    assert all(f"+{text}" in everything for text in ("the host's", "mine", "soul"))
    assert "homelab" not in everything

    (agent.home / MEMORY).write_text("uncommitted")
    brain.apply(wanted, again := Run())
    assert again.changes == []
    brain.apply(replace(wanted, path=None), Run())
    assert ((agent.home / "memories").is_symlink(), (agent.home / MEMORY).read_text()) == (False, "uncommitted")


def test_a_folder_in_the_way_of_a_clone_and_a_home_without_a_repository(lab, agent):
    wanted = brain_at(agent.home, lab)
    with pytest.raises(Failure, match="exists and is not a git repository"):
        brain.apply(wanted, Run())
    assert "is in no git repository" in tools.attempt("hermesctl", "sync", env=lab.env).stderr
    assert "is not the top of a git repository" in tools.attempt("hermesctl", "sync", agent.home, env=lab.env).stderr
