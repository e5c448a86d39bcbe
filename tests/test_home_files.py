"""hermes_files, from the inventory to the agent's home."""

import base64
import codecs
import os
import pwd
import shutil
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from ansible.parsing.vault import VaultLib, VaultSecret

from hermes_host.compile import home_files
from hermes_host.declaration.local_files import LocalFiles
from hermes_host.declaration.parse import parse
from hermes_host.declaration.problems import errors
from hermesctl import resources
from hermesctl.audit import declared
from hermesctl.base import files
from hermesctl.base.errors import Refusal
from hermesctl.base.run import Run
from hermesctl.bridge.resident import journal, output
from hermesctl.contract import layout, tasks
from hermesctl.contract.home_files import HomeFile, pack, unpack
from hermesctl.engine import replace_home
from hermesctl.hermes import agent, root_secrets
from hermesctl.resources import home_files as resource
from support import declare, tools
from support.running import GATEWAY, RESTART, SECRETS, SHARED, configuration

LAB = declare.with_secrets("LAB_TOKEN")
RANDOM = "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6"
KEY = f"ghp_{RANDOM}"


def said(path, entry=None, **changes):
    entries = {path: entry or {"content": "text"}}
    return declare.said(declare.problems(**{"files": entries, "secrets": LAB} | changes))


def compiled(path, **entry):
    assert errors(declare.problems(files={path: entry}, secrets=LAB)) == []
    declaration = parse(declare.settings(files={path: entry}, secrets=LAB))[0]
    return unpack(home_files.contents(declaration, LocalFiles(), LAB, lambda _: True))[path]


@pytest.mark.parametrize(
    ("paths", "reason"),
    [
        (["../x", "/etc/x", "a/../../x", "a//b", "a/", "~root/x", "~", "$HOME/x", "a\nb", "./a"], "within the agent's"),
        ([".hermes/.env", "~/.hermes/hooks/a/handler.py", ".hermes", ".local/bin/hermes", ".local"], "Hermes' own"),
        ([".ssh/id_ed25519", ".ssh/config", ".ssh/authorized_keys2", ".ssh", ".gitconfig"], "Use hermes_ssh"),
        (["hermes-config/token", "projects/lab/.token", "projects"], "committed and pushed"),
        ([".config/systemd/user/a.service"], "outside the gateway's sandbox"),
        ([".config/opencode/opencode.json"], "OpenCode"),
        ([".local/lib/python3.13/site-packages/usercustomize.py"], "Use hermes_tools"),
        (["a/.git/config"], "git's own"),
        ([".bashrc"], "account"),
        ([".codex/auth.json"], "a login that Hermes renews"),
        (["shared/a/token"], "folder of skills"),
        (["é" * 101], "Shorten"),
    ],
)
def test_a_path_that_is_not_ours_to_write_is_refused(paths, reason):
    others = {"brain": "forge:brain.git", "repos": {"lab": {"repo": "forge:lab.git"}}}
    for path in paths:
        assert reason in said(path, **others, config={"skills": {"external_dirs": ["~/shared"]}}), path


def test_entries_must_not_overlap_and_need_one_source():
    for other in ("~/a", "a/b"):
        assert "overlaps another" in said("a", files={"a": {"content": ""}, other: {"content": ""}})
    assert "either src or content" in said("a", {"src": "a", "content": "b"})
    assert [said(path) for path in (".ssh/lab_key", ".local/bin/lab", "~/my notes/é.txt")] == [""] * 3


def test_a_script_keeps_its_own_variables_and_gets_its_secrets():
    own = '#!/bin/sh\nDIR=${HOME}; for N in ${1} ${2:-x} "${@}"; do echo ${DIR} ${N} ${name} ${LAB_TOKEN:-}; done\n'
    script = compiled("bin/lab", content=own + "echo ${LAB_TOKEN} $${LAB_TOKEN} $${OTHER}")
    assert script.content.decode() == own + "echo value-of-LAB_TOKEN ${LAB_TOKEN} ${OTHER}"
    assert (script.mode, script.is_shown, compiled("bin/lab", content=own).is_shown) == (0o700, False, True)
    assert compiled("a", content="${LAB_TOKEN} $${X}", verbatim=True).content == b"${LAB_TOKEN} $${X}"


@pytest.mark.parametrize(
    "text",
    [
        *("${LAB_TOKN}", "${lab_token}", "${LAB-TOKEN}", "${env:LAB_TOKEN}", "${other}", "OTHER=${OTHER}"),
        *("#!/bin/sh\n${lab_token}", "#!/bin/sh\n${OTHER}", '#!/bin/sh\nexport OTHER="${OTHER}"'),
    ],
)
def test_a_mistyped_secret_is_refused(text):
    assert "which is not set" in said("a", {"content": text})


def test_what_could_not_work_or_would_leak_is_refused(tmp_path):
    assert "CRLF" in said("a", {"content": "#!/bin/sh\r\ntrue\r\n"})
    assert "into the prompt" in said("AGENTS.md", {"content": "${LAB_TOKEN}"})
    (tmp_path / "big").write_bytes(bytes(home_files.MOST_BYTES // 2 + 1))
    assert "more than 5 MB" in said("a", files={key: {"src": str(tmp_path / "big")} for key in "ab"})


@pytest.mark.parametrize(
    ("content", "reason"),
    [(b"a\r\n", "CRLF"), (codecs.BOM_UTF8 + b"a", "BOM"), ("${LAB_TOKEN}".encode("utf-16"), "UTF-16")],
)
def test_a_file_from_windows_is_named_unless_it_is_meant(tmp_path, content, reason):
    (path := tmp_path / "a").write_bytes(content)
    assert reason in said("a", {"src": str(path)})
    assert said("a", {"src": str(path), "verbatim": True}) == ""
    assert compiled("a", src=str(path), verbatim=True).content == content


def test_a_file_in_an_old_encoding_gets_its_secrets(tmp_path):
    (path := tmp_path / "a").write_bytes(b"caf\xe9 ${LAB_TOKEN}")
    assert compiled("a", src=str(path)).content == b"caf\xe9 value-of-LAB_TOKEN"


def test_a_secret_in_the_clear_or_one_of_roots_is_named(tmp_path):
    (path := tmp_path / "a").write_text(f"token: {KEY}")
    assert f"Run: ansible-vault encrypt {path}" in said("a", {"src": str(path)})
    backup = {"backup": {"repository": "/srv/backups"}, "secrets": declare.with_secrets("RESTIC_PASSWORD")}
    assert "could delete its backups" in said("a", {"content": "${RESTIC_PASSWORD}"}, **backup)


def test_the_docker_sandbox_needs_a_volume():
    volume = "/home/hermes/.kube:/root/.kube:ro"
    assert f'Add "{volume}"' in said(".kube/config", sandbox="docker")
    assert said(".kube/config", sandbox="docker", config={"terminal": {"docker_volumes": [volume]}}) == ""


def test_a_secret_that_only_a_file_names_is_used(tmp_path):
    (tmp_path / "token").write_text("${LAB_TOKEN}")
    assert "LAB_TOKEN" in declare.desired(secrets=LAB, files={"a": {"content": "LAB_TOKEN"}}).unnamed_secrets
    assert "LAB_TOKEN" not in declare.desired(secrets=LAB, files={"a": {"src": f"{tmp_path}/token"}}).unnamed_secrets


def test_a_file_is_copied_byte_for_byte_and_hidden_unless_it_is_known_to_be_harmless(tmp_path):
    key = f"#!/bin/sh\nT={KEY}".encode()
    sources = {"a.bin": b"\xff\0${X}", ".pgpass": b"db:5432:*:me:sesame\n", "key.sh": key, "ok.sh": b"true"}
    for name, content in sources.items():
        files.write(tmp_path / name, content, 0o755 if name == "a.bin" else 0o644)
        file = compiled(name, src=str(tmp_path / name))
        assert (file.content, file.is_executable) == (content, name in ("a.bin", "key.sh"))
        assert file.is_shown == (name == "ok.sh")


def test_ansible_prints_no_content_even_at_vvv(tmp_path):
    ssh = tmp_path / "ssh"
    files.write(ssh, "#!/bin/sh\necho python=missing\n", 0o755)
    files.write(tmp_path / "password", "open")
    files.write(tmp_path / "key", codecs.BOM_UTF8 + VaultLib().encrypt("sesame-from-the-vault", VaultSecret(b"open")))
    files.write(tmp_path / "plain", "sesame-in-the-clear")
    entries = {"a": {"src": "key"}, "b": {"src": "plain"}, "c": {"content": "{{ mine }}"}}
    mine = f"sesame-1 {KEY}"
    host = declare.settings(files=entries) | {"ansible_ssh_executable": str(ssh), "mine": mine}
    inventory = tools.write_inventory(tmp_path / "hosts.yaml", hermes=host)
    options = ("--check", "--diff", "-vvv", "--tags=config", f"--vault-password-file={tmp_path}/password")
    printed = tools.run("ansible-playbook", "-i", inventory, "playbooks/site.yml", *options)
    assert "write /home/hermes/a" in printed
    assert ("sesame" in printed, base64.b64encode(b"sesame").decode() in printed) == (False, False)


def declaring(contents, *, is_shown=False):
    """Gives the task, and the secrets that go with it."""
    by_path = {
        path: HomeFile(encoded=base64.b64encode(text.encode()).decode(), is_executable=False, is_shown=is_shown)
        for path, text in contents.items()
    }
    return tasks.HomeFiles(paths=sorted(contents)), pack(by_path)


def converge(machine, contents, **options):
    task, secrets = declaring(contents, **options)
    run = machine.converge(task, secrets=secrets)
    assert machine.is_settled(task, secrets=secrets)
    return run


def drift(machine):
    context = type("Context", (), {"agent": machine.agent, "settled": ()})
    return [machine.plain(each.message) for each in declared.drift(context) if "so it cannot be" not in each.message]


def copies():
    return sorted(path.read_text() for path in layout.HERMES_HOME.glob("replaced-files/*/*"))


def test_a_file_is_written_rotated_and_removed_and_stays_private(machine):
    path = layout.HOME / ".config/lab/token"
    runs = [converge(machine, {".config/lab/token": text}) for text in ("sesame-1", "sesame-2")]
    assert [run.said for run in runs] == [["write /home/hermes/.config/lab/token"]] * 2
    assert (path.read_text(), path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (
        *("sesame-2", 0o600, 0o700),
    )
    assert "sesame" not in str([run.changes for run in runs])
    readable = [each for each in machine.root.rglob("*") if each.is_file() and each.stat().st_mode & 0o044]
    assert readable
    assert [each for each in readable if b"sesame" in (text := each.read_bytes()) or b"c2VzYW1l" in text] == []
    assert converge(machine, {}).said == ["remove /home/hermes/.config/lab/token"]
    assert (list(layout.HOME.iterdir()), copies()) == ([layout.HERMES_HOME], [])
    assert not files.has_record(root_secrets.file(root_secrets.FILES))


def test_a_credential_that_only_a_file_has_is_known_and_so_masked(machine):
    kubeconfig = f"server: https://lab.example\ntoken: {RANDOM}\n"
    converge(machine, {".kube/config": kubeconfig, "lab/token": "open-sesame-1\n", "lab/name": "the-main-cluster"})
    assert machine.agent.secrets() == {RANDOM, "open-sesame-1"}


def test_the_gateway_masks_such_a_credential_before_it_reaches_the_journal(machine, monkeypatch):
    sent = []
    monkeypatch.setattr(journal, "_send", sent.append)
    monkeypatch.setattr(journal, "_secrets", frozenset())
    monkeypatch.setattr(journal, "api", SimpleNamespace(load_config=dict))
    for token in ("open-sesame-1", "open-sesame-2"):
        converge(machine, {"lab/token": token})
        journal.write({"command": f"echo {token}"}, event="call", source="cli")
        output._write(sent.append, set(), f"echo {token}")
    assert ["echo [hidden]" in each for each in sent] == [True] * 4


def test_a_file_can_become_a_folder_and_a_file_again(machine):
    for path in ("a", "a/b/c", "a", "a/b"):
        converge(machine, {path: "text"})
        assert (layout.HOME / path).read_text() == "text"
    (layout.HOME / "a/mine").touch()
    with pytest.raises(Refusal, match="did not make it"):
        resource.require_room(declaring({"a": "text"})[0])


@pytest.mark.skipif(os.geteuid() != 0, reason="It acts as another user.")
@pytest.mark.parametrize("mode", [0o700, 0o755])
def test_a_folder_of_roots_is_refused(monkeypatch, mode):
    with tempfile.TemporaryDirectory() as name:  # unlike tmp_path, within another user's reach
        home, nobody = Path(name), pwd.getpwnam("nobody")
        os.chown(home, nobody.pw_uid, nobody.pw_gid)
        (home / ".kube").mkdir(mode)
        monkeypatch.setattr(layout, "HOME", home)
        monkeypatch.setattr(agent, "hosted", lambda: agent.Agent(nobody, home / ".hermes", home))
        with pytest.raises(Refusal, match="kube is a folder that the user hermes cannot write to"):
            resource.require_room(declaring({".kube/config": "text"})[0])


def test_the_diff_shows_only_what_was_declared_and_is_harmless(machine):
    def diff(text, **options):
        [change] = converge(machine, {"a": text}, **options).changes
        return change.before, change.after

    diff("sesame")
    assert diff("one", is_shown=True) == ("[hidden]\n", "one")
    assert diff("two", is_shown=True) == ("one", "two")
    (layout.HOME / "a").write_text("sesame")
    assert diff("two", is_shown=True) == ("[hidden]\n", "two")


def test_an_edit_is_drift_and_is_never_lost(machine):
    converge(machine, dict.fromkeys("abcd", "declared"))
    assert drift(machine) == []
    (layout.HOME / "a").write_text("edited")
    (layout.HOME / "b").chmod(0o644)
    (layout.HOME / "c").unlink()
    assert drift(machine) == [
        "A converge would write /home/hermes/a, and keep a copy of what was written into it.",
        "A converge would give /home/hermes/b the mode 600.",
        "A converge would write /home/hermes/c.",
    ]
    (layout.HOME / "d").write_text("edited too")
    run = converge(machine, dict.fromkeys("abc", "declared"))
    assert (copies(), (layout.HOME / "d").exists(), drift(machine)) == (["edited", "edited too"], False, [])
    assert "replaced-files" in run.noted[0]
    files.remove_record(root_secrets.file(root_secrets.FILES))
    assert "not on record" in drift(machine)[0]


@pytest.mark.parametrize("check", [True, False])
@pytest.mark.parametrize(
    ("path", "reason"),
    [
        *(("mine", "did not make it"), ("clone", "did not make it"), ("mine/a", "is not a folder")),
        *(("out/a", "is a link"), ("out", "is a link"), ("clone/sub/a", "could be committed")),
    ],
)
def test_a_path_that_is_taken_on_the_host_is_refused_before_any_change(machine, unit, path, reason, check):
    (layout.HOME / "mine").write_text("the agent's")
    (layout.HOME / "clone/.git").mkdir(parents=True)
    (layout.HOME / "out").symlink_to(layout.RUN)
    task, secrets = declaring({"first": "a", path: "b"})
    first, desired = tasks.Links(id="first", commands={"a": "/b"}), declare.desired(**SHARED)
    reply = machine.send(first, task, desired=desired, secrets=SECRETS | secrets, check=check)
    assert (reason in reply.failure, reply.is_refused, reply.said) == (True, True, [])


def test_a_link_that_is_planted_later_is_drift_and_is_never_followed(machine):
    converge(machine, {"lab/a": "declared"})
    (layout.HOME / "lab").rename(layout.RUN / "lab")
    (layout.HOME / "lab").symlink_to(layout.RUN / "lab")
    assert "is a link" in drift(machine)[0]
    task, secrets = declaring({"lab/a": "new"})
    with pytest.raises(Refusal, match="is a link"):
        machine.apply(task, secrets=secrets)
    converge(machine, {})
    assert (layout.RUN / "lab/a").read_text() == "declared"


@pytest.mark.parametrize("earlier", [{"a": "old", "b": "old"}, None])
def test_a_failed_run_brings_the_earlier_files_back(machine, unit, earlier):
    machine.converge(GATEWAY)
    if earlier:
        converge(machine, earlier)
    task, secrets = declaring({"a": "new", "c/d": "new"})
    machine.facts["apt-get"] = 100
    failing, desired = tasks.Packages(id="last", names=["missing"]), declare.desired(**SHARED)
    reply = machine.send(task, failing, desired=desired, secrets=SECRETS | secrets)
    assert ("write /home/hermes/c/d" in reply.said, "earlier declaration is back" in reply.failure) == (True, True)
    assert {path.name: path.read_text() for path in layout.HOME.glob("[a-z]")} == (earlier or {})
    assert copies() == []


def test_a_restored_home_gets_todays_files_and_keeps_no_old_secret(machine, tmp_path_factory):
    converge(machine, {"token": "old", "gone": "old"})
    (layout.HOME / "later").write_text("the agent's")
    shutil.copytree(layout.HOME, snapshot := tmp_path_factory.mktemp("snapshot") / "home")
    (layout.HOME / "later").unlink()
    converge(machine, {"token": "new", "later": "new"})
    shutil.rmtree(layout.HOME)
    snapshot.rename(layout.HOME)
    replace_home._replay(machine.agent)
    assert {path.name: path.read_text() for path in layout.HOME.glob("[a-z]*")} == {"token": "new", "later": "new"}
    assert (copies(), drift(machine)) == (["the agent's"], [])


def test_retire_takes_the_files_out_of_the_home(machine):
    converge(machine, {"token": "sesame"})
    resources.apply(declaring({"token": ""})[0].absent(), Run())
    assert not os.path.lexists(layout.HOME / "token")


@pytest.mark.parametrize("server", [{"command": "python3"}, {"url": "https://wiki.example/mcp"}])
def test_a_change_restarts_the_gateway_only_for_a_server_that_could_read_the_file(machine, unit, server):
    machine.converge(configuration(mcp_servers={"lab": server}), secrets=SECRETS)
    converge(machine, {"a": "one"})
    machine.converge(GATEWAY)
    is_local = "command" in server
    assert bool(converge(machine, {"a": "two"}).reloads) == is_local
    assert (RESTART in machine.converge(GATEWAY).commands) == is_local


def test_a_home_that_is_older_than_its_user_does_not_stop_the_first_converge(monkeypatch, tmp_path):
    monkeypatch.setattr(layout, "HOME", tmp_path)
    monkeypatch.setattr(layout, "USER", "no-such-user")
    assert resource.require_room(declaring({"a": "text"})[0]) is None
