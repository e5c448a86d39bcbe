"""`rotate-key` and the audit of the brain's forge, with real ssh, sshd and git."""

import io
import json
import shutil
import sys
from contextlib import redirect_stdout
from types import SimpleNamespace
from unittest.mock import patch

import pytest
import yaml
from click.testing import CliRunner

from hermes_host import cli
from hermes_host.commands import remote
from hermesctl.audit import brain
from hermesctl.base import files
from hermesctl.base.errors import Failure
from hermesctl.base.run import Run
from hermesctl.commands import rotate_key
from hermesctl.contract import layout, tasks
from hermesctl.contract.desired import Brain
from hermesctl.contract.key_places import Place
from hermesctl.hermes import declared, lock, ssh_keys
from hermesctl.services import key_trials
from hermesctl.services.git import sync
from hermesctl.services.git.repo import Trouble
from support import declare, findings, releases, sshd, tools

READS = 'command="c=$SSH_ORIGINAL_COMMAND; case $c in git-upload*) eval $c;; *) echo No. >&2; exit 1; esac"'


@pytest.fixture(scope="session")
def installed_sshd():
    sshd.folder()


@pytest.fixture
def forge(machine, installed_sshd, loopback_only, monkeypatch):
    """It runs, and the agent has synced its brain with it."""
    machine.apply(tasks.SshKey())
    server = sshd.Sshd(machine, monkeypatch)
    server.url, server.clone = f"{sshd.ADDRESS}{machine.root}/brain.git", layout.HOME / "hermes-config"
    tools.run("git", "init", "-q", "--bare", machine.root / "brain.git")
    server.accept(machine.agent.public_key())
    starter = {"skills/a/SKILL.md": "A", "SOUL.md": "", "memories/USER.md": ""}
    with server.running():
        machine.apply(
            tasks.Brain(path=str(server.clone), repo=server.url, branch=None, starter=starter, secret_names=[])
        )
    declared.keep(Brain(path=str(server.clone), repo=server.url, repos={}), Run())
    return server


@pytest.fixture
def command(machine, tmp_path, monkeypatch):
    """Runs `hermes-host rotate-key`, with the host's side in this process."""

    def on(_, words, stdin=None, **__):
        with patch.object(sys, "stdin", stdin), redirect_stdout(output := io.StringIO()):
            rotate_key.main(words[1])
        return output.getvalue()

    def run(*words, nodes=None, **settings):
        hosts = {"hermes": declare.lean(**settings) | {"ansible_host": "192.0.2.7"}}
        files.write(
            path := tmp_path / "hosts.yaml",
            yaml.safe_dump({"hermes_hosts": {"hosts": hosts}, "pve_nodes": {"hosts": nodes or {}}}),
        )
        return CliRunner().invoke(cli.main, ["rotate-key", "hermes", "-i", str(path), *words], catch_exceptions=False)

    monkeypatch.setattr(remote, "on", on)
    return run


def audited(machine, check=brain.key):
    found = list(check(SimpleNamespace(agent=machine.agent)))
    findings.note(each.id for each in found)
    return "".join(map(str, found))


@releases.on_one_release
def test_each_place_is_tried_with_the_new_key_and_the_old(machine, forge, command):
    old, host_key = ssh_keys.in_use(machine.agent), (forge.place / "host_key.pub").read_text()
    tools.run("git", "init", "-q", own := layout.HOME / "work/own")
    tools.run("git", "-C", own, "remote", "add", "origin", "ssh://root@127.0.0.1:1/own.git")
    settings = {
        "brain": forge.url,
        "repos": {"web": "https://forge.example/web.git"},
        "ssh": {"hosts": {"nas": {"host": "127.0.0.1", "port": 2222, "user": "root", "host_key": host_key}}},
        "nodes": {
            "corvus": {"ansible_host": "127.0.0.1", "ansible_port": 2222, "pve_grant": {"key": old, "user": "root"}}
        },
    }

    def verdicts(status):
        result = command("--check", "--json", **settings)
        assert result.exit_code == status, result.output
        return {each["name"]: (each["key"], each["old_key"]) for each in json.loads(result.stdout)["places"]}

    def everywhere(*answers):
        listed = dict.fromkeys(["hermes_brain", "hermes_ssh.hosts.nas", "pve_grant on corvus"], answers)
        return listed | {"~/work/own": ("unreachable", "unreachable")}

    with forge.running("MaxAuthTries=1"):
        made = command(**settings)
        new = ssh_keys.in_use(machine.agent)
        assert (made.exit_code, new != old, f"new SSH key:\n{new}" in made.stdout) == (0, True, True)
        for words in ("deploy key with write access. Remove the retired key.", "Set pve_grant.key", "hermes --check"):
            assert words in made.stdout
        assert "brain.refused" in audited(machine)
        refused = command(**settings)
        assert (refused.exit_code, "--check" in refused.stderr, ssh_keys.in_use(machine.agent)) == (1, True, new)
        forge.accept(old, new)
        assert (audited(machine), verdicts(1)) == ("", everywhere("accepts", "accepts"))
        forge.accept(new)
        assert verdicts(0) == everywhere("accepts", "refuses")
        files.write(forge.place / "known", f"[127.0.0.1]:2222 {old}\n")
        assert verdicts(1) == everywhere("host key changed", "host key changed")
    assert verdicts(1) == everywhere("unreachable", "unreachable")
    assert (command("--yes").exit_code, ssh_keys.read().retired) == (0, [old, new])


@releases.on_one_release
def test_the_audit_fails_while_the_forge_refuses_and_asks_only_when_in_doubt(machine, forge):
    key, log = machine.agent.public_key(), forge.place / "log"

    def failing_sync():
        with pytest.raises(Trouble):
            sync.run(machine.agent, forge.clone)

    failing_sync()
    assert (audited(machine), audited(machine, brain.key_at_the_forge)) == ("", "")  # it is only down
    with forge.running():
        before = log.read_text().count("Accepted")
        assert (audited(machine), log.read_text().count("Accepted")) == ("", before)
        forge.accept(f'command="echo Internal Server Error >&2; exit 1" {key}')
        assert audited(machine, brain.key_at_the_forge) == ""
        forge.accept(f"{READS} {key}")
        sync.run(machine.agent, forge.clone)  # it has nothing to push
        assert "brain.refused: The brain's forge does not let the agent's key push: No." in audited(machine)
        forge.accept()
        assert ("refuses the agent's SSH key" in audited(machine), key.split()[1] in audited(machine)) == (True, True)
    assert "That was its last answer" in audited(machine)
    with forge.running():
        forge.accept(key)
        assert audited(machine) == ""
        files.write(hook := machine.root / "brain.git/hooks/pre-receive", "echo Permission denied.; exit 1", 0o755)
        files.write(forge.clone / "SOUL.md", "New.")
        failing_sync()
        assert "hermesctl sync" in audited(machine)
        hook.unlink()
        sync.run(machine.agent, forge.clone)
        assert audited(machine) == ""


@releases.on_one_release
def test_an_open_connection_hides_no_refusal_and_sshds_penalty_is_waited_out(machine, forge):
    forge.settings.write_text(f"{forge.settings.read_text()}ControlPath {forge.place}/m\n")
    ssh = forge.place / "bin/ssh"
    with forge.running("PerSourcePenalties=authfail:2 min:1"):
        tools.run("sh", "-c", f"{ssh} -MNf {sshd.ADDRESS} >&- 2>&-")
        try:
            forge.accept()
            tools.run(ssh, sshd.ADDRESS, "true")
            for _ in range(2):
                assert key_trials.ask(machine.agent, Place("", forge.url, "write")).verdict == "refuses"
        finally:
            tools.run(ssh, "-Oexit", sshd.ADDRESS)


@pytest.mark.parametrize(
    "damage",
    [
        "rm -r .ssh",
        "rm K K.pub; mkdir -p K/a",
        "ln -sf ../../../other K; ln -sf ../../../other K.pub",
        "rm K; mkfifo K",
        "mv K .ssh/id_rsa; ssh-keygen -qN '' -t ecdsa -f K",
        "rm -r .ssh; ln -s ../.. .ssh",
    ],
)
def test_the_old_key_is_retired_whatever_the_agent_has_done_to_its_files(machine, damage):
    machine.apply(tasks.SshKey())
    old, key = ssh_keys.in_use(machine.agent), machine.agent.ssh_key
    shutil.copytree(key.parent, kept := layout.BACKUP_WORK / "replaced-1/hermes/.ssh")
    files.write(other := machine.root / "other", "Not a key.")
    tools.run("sh", "-ec", damage.replace("K", ".ssh/id_ed25519"), cwd=layout.HOME)
    rotate_key.main("make")
    assert tools.run("ssh-keygen", "-yf", key).strip() == machine.agent.public_key()
    assert machine.agent.public_key().startswith(ssh_keys.in_use(machine.agent) + " ")
    assert (old in ssh_keys.read().retired, other.read_text(), list(kept.iterdir())) == (True, "Not a key.", [])
    assert sorted(path.name for path in key.parent.iterdir()) == ["id_ed25519", "id_ed25519.pub"]
    assert (key.resolve(), machine.is_settled(tasks.SshKey())) == (key, True)


def test_a_rotation_that_was_cut_short_is_drift_and_none_runs_beside_a_converge(machine):
    machine.apply(tasks.SshKey())
    old = ssh_keys.in_use(machine.agent)
    with lock.held_for_a_rollback(), pytest.raises(Failure, match="Refused"):
        rotate_key.main("make")
    with patch.object(ssh_keys, "put", side_effect=SystemExit), pytest.raises(SystemExit):
        rotate_key.main("make")
    with pytest.raises(Failure, match="retired or gone"):
        rotate_key.main("show")
    assert machine.converge(tasks.SshKey()).said == ["replace the agent's SSH key, which is retired"]
    assert ssh_keys.in_use(machine.agent) not in ("", old)
