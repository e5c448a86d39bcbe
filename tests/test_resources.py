"""The reconcilers of root's things, from recorded facts: what a command printed goes in, and commands come out."""

import grp
import json
import os
import sys
from dataclasses import replace

import pytest

from hermes_host.commands import bundle
from hermes_host.commands.try_ import fake_services
from hermesctl.base import files
from hermesctl.base.errors import Failure
from hermesctl.base.run import Loaded
from hermesctl.contract import desired, layout, tasks
from hermesctl.hermes import records
from hermesctl.resources import program
from hermesctl.services.releases import build
from hermesctl.services.store import builds
from support import declare, roles, tools

# dpkg-query on Debian 13: the state, the package and what it provides.
DPKG = {
    "git": "installed git \n",
    "zlib1g": "installed zlib1g libz1\n",
    "jq": "installed jq \n",
    "libjq1": "installed libjq1 \n",
    "nftables": "installed nftables \n",
    "docker.io": "installed docker.io \n",
    "bind9-dnsutils": "installed bind9-dnsutils dnsutils (= 1:9.20.15-1)\n",
}
BROUGHT = {"jq": ["jq", "libjq1"], "dnsutils": ["bind9-dnsutils"], "misspelt": []}
PLAN = "Suggested packages:\n  git\nThe following NEW packages will be installed:\n  {}\n0 upgraded\n"
ON = "active\nenabled\n"


@pytest.fixture
def installed(machine):
    have = {"git", "zlib1g"}

    def brought(line):
        return [each for name in line.partition("install ")[2].split() for each in BROUGHT.get(name, [name])]

    machine.facts |= {
        "dpkg-query": lambda _: "config-files old \n" + "".join(DPKG[name] for name in have),
        "apt-get --print-uris install": lambda line: PLAN.format(" ".join(brought(line))),
        "apt-get install": lambda line: have.update(brought(line)),
        "apt-get --simulate autoremove": "Remv jq [1]\nRemv libjq1 [1]\nRemv someones-orphan [1]\n",
        "apt-get purge": lambda line: have.difference_update(line.split()),
    }
    return have


def packages(*names, id="mine"):
    return tasks.Packages(id=id, names=list(names))


def test_packages_that_are_missing_are_installed_each_by_name(machine, installed):
    run = machine.converge(task := packages("git", "libz1", "jq", "jq", "dnsutils"))
    assert run.said == ["install jq", "install dnsutils"]
    assert run.commands == [
        "apt-get update --error-on=any",
        "dpkg --configure --pending",
        "apt-get install jq dnsutils",
    ]
    assert machine.is_settled(task)
    assert machine.apply(packages("old"), check=True).said[0] == "install old"


def test_apts_lists_are_refreshed_once_in_a_run(machine, installed):
    assert machine.apply(packages("jq")).has_fresh_apt_lists
    assert "update" not in str(machine.apply(packages("dnsutils", id="other"), has_fresh_apt_lists=True).commands)


def test_a_package_goes_only_if_we_brought_it_and_no_task_lists_it(machine, installed):
    machine.converge(packages("git", "jq"))
    machine.converge(packages("jq", id="other"))
    assert machine.converge(packages()).said == []
    run = machine.converge(packages(id="other"))
    assert (run.said, run.commands[-1]) == (["remove jq, unless another package needs it"], "apt-get purge jq libjq1")
    assert installed == {"git", "zlib1g"}


def test_a_package_that_a_users_task_drops_keeps_its_config(machine, installed):
    machine.converge(packages("jq").as_users_own())
    assert machine.converge(packages().as_users_own()).commands[-1] == "apt-get remove jq libjq1"


def test_apt_is_not_believed_and_a_lost_ledger_is_rebuilt(machine, installed):
    with pytest.raises(Failure, match="installed nothing that is or provides misspelt"):
        machine.apply(packages("misspelt"))
    machine.converge(task := packages("git"))
    files.remove_record(layout.STATE / "packages.json")
    assert not machine.is_settled(task)
    assert (machine.converge(task).said, machine.is_settled(task)) == ([], True)


def test_files_are_written_mended_and_removed_when_no_longer_listed(machine):
    one, two = (machine.root / "etc" / name for name in ("one", "two"))
    task = tasks.Files(id="a", content={str(one): "1\n", str(two): "2\n"})
    assert machine.converge(task).said == ["write /etc/one", "write /etc/two"]
    one.write_bytes(b"\xff")
    two.chmod(0o666)
    assert machine.converge(task).said == ["write /etc/one", "make /etc/two root's, with mode 644"]
    assert machine.converge(replace(task, content={str(one): None})).said == ["remove /etc/one", "remove /etc/two"]
    assert list(one.parent.iterdir()) == []


def test_an_empty_file_is_not_an_absent_one_and_a_link_is_never_written_through(machine):
    empty, masked, elsewhere = (machine.root / name for name in ("empty", "masked", "elsewhere"))
    files.write(elsewhere, "", 0o666)
    masked.symlink_to(elsewhere)
    machine.converge(tasks.Files(id="a", content={str(empty): "", str(masked): "1"}))
    assert (empty.read_text(), masked.read_text(), elsewhere.read_text()) == ("", "1", "")
    files.link(masked, elsewhere)
    run = machine.converge(tasks.Files(id="a", content={str(empty): None, str(masked): None}))
    assert (run.said, elsewhere.stat().st_mode & 0o777) == (["remove /empty", "remove /masked"], 0o666)


def test_only_our_own_links_are_removed(machine):
    task = tasks.Links(id="a", commands={"fd": "/usr/bin/fdfind", "rg": "/usr/bin/rg", "off": None})
    assert machine.converge(task).said[0] == "link /usr/local/bin/fd to /usr/bin/fdfind"
    for name in ("rg", "off"):
        files.link(layout.BIN / name, layout.HOME)
    assert machine.converge(replace(task, commands={"off": None})).said == ["remove /usr/local/bin/fd"]


def test_the_program_installs_the_archive_that_it_runs_from(machine, monkeypatch):
    monkeypatch.setattr(program, "_ORIGIN", machine.root / "brought")
    files.write(machine.root / "brought/archive", bundle.program(fake_services))
    assert machine.converge(tasks.Program()).said == ["install /usr/local/bin/hermesctl", "create /opt/hermes/empty"]
    files.write(machine.root / "brought/archive", bundle.program())
    machine.converge(tasks.Program())
    assert (machine.is_settled(tasks.Program()), len(list(layout.LIBRARY.parent.iterdir()))) == (True, 2)
    for path in (layout.PROGRAM, layout.LIBRARY / "hermesctl/commands/cli.py"):
        path.write_text("old")
        assert machine.converge(tasks.Program()).said == ["install /usr/local/bin/hermesctl"]
        assert "Look after the Hermes agent" in tools.run(sys.executable, "-I", layout.PROGRAM, "--help")
    assert os.access(layout.PROGRAM, os.X_OK)


def built(place, *names):
    builds.build(place, lambda _: [files.write(place / name, "") or name for name in names])


def test_an_archive_is_linked_and_goes_with_its_link(machine):
    task = roles.tasks_of(declare.desired(tools={"fj": False, "tirith": False}), "toolchain")["archives"]
    assert machine.apply(task, check=True).said[0] == "install tofu 1.13.1"
    for source in task.programs["tofu"].sources.values():
        built(builds.folder(layout.TOOLS, "tofu", source.sha256), "tofu")
    machine.converge(task)
    assert (machine.is_settled(task), (layout.BIN / "tofu").exists()) == (True, True)
    machine.converge(replace(task, programs={}))
    assert [*layout.BIN.iterdir(), *layout.TOOLS.iterdir()] == []


def test_a_new_lock_of_a_preset_is_built_beside_the_old_and_reloads_the_gateway(machine):
    def task(lock):
        package = desired.NpmPackage(files={"lock": lock, "cli": ""}, entry="cli", command="a")
        return tasks.Npm(id="npm", packages={"a": package})

    machine.converge(task("1"))
    assert machine.is_settled(task("1"))
    run = machine.converge(task("2"))
    assert (run.said[0], run.reloads, run.commands[0][:6]) == ("install a from npm", [Loaded.SERVERS], "npm ci")
    assert ((layout.BIN / "a").resolve().with_name("lock").read_text(), len(list(layout.NPM.iterdir()))) == ("2", 2)
    machine.converge(tasks.Npm(id="npm", packages={}))
    assert [*layout.BIN.iterdir(), *layout.NPM.iterdir()] == []


def test_docker_is_proved_and_taken_away_again(machine, installed, monkeypatch):
    task = tasks.Docker(sandbox=desired.Sandbox(image="debian"), packages=["docker.io"])
    machine.facts |= {"systemctl is-active": 3, "docker run": 125, "docker ps": "c1\n"}
    with pytest.raises(Failure, match="Docker cannot run debian"):
        machine.apply(task)
    assert machine.commands[-1] == "gpasswd --delete hermes docker"
    del machine.facts["docker run"]
    assert machine.converge(task).said == ["add the agent to the docker group", "start Docker"]
    monkeypatch.setattr(grp, "getgrall", lambda: [grp.struct_group(("docker", "x", 1, ["hermes"]))])
    del machine.facts["systemctl is-active"]
    assert machine.apply(task).commands == []
    assert machine.converge(replace(task, sandbox=None)).commands[:2] == [
        "docker rm --force c1",
        "gpasswd --delete hermes docker",
    ]


def test_a_record_is_shown_only_where_it_is_the_setting(machine):
    def task(**changes):
        state = declare.desired(secrets=declare.with_secrets("OPENCODE_GO_API_KEY"), **changes)
        return roles.tasks_of(state, "toolchain")["record.toolchain"]

    assert machine.converge(task(opencode={})).said == []
    assert not machine.is_settled(task(opencode={}, tools={"jq": False}))
    assert machine.converge(task(opencode={}, tools={"jq": False})).said == []
    [change] = machine.converge(task(opencode={"timeout": 5})).changes
    assert (change.what, '"timeout": 5' in change.after) == ("change OpenCode's settings", True)
    assert machine.agent.declared.toolchain().opencode.timeout == 5


def test_the_first_release_is_used_and_a_later_one_left_to_the_gateways_task(machine, monkeypatch):
    monkeypatch.setattr(build, "_fill", lambda *_: [])
    task = roles.tasks_of(declare.desired(), "hermes")["release"]
    assert machine.converge(task).said == ["install Hermes 0.19.0", "use Hermes 0.19.0"]
    assert machine.is_settled(task)
    run = machine.converge(replace(task, version="0.19.1"))
    assert (run.reloads, records.installed_release().version) == ([Loaded.RELEASE], "0.19.0")
    assert machine.agent.declared.required(desired.Release).version == "0.19.1"


def test_the_ssh_key_is_made_once(machine):
    assert "ssh-ed25519 " in machine.converge(tasks.SshKey()).noted[0]
    public = machine.agent.public_key()
    machine.agent.ssh_key.with_suffix(".pub").unlink()
    assert machine.converge(tasks.SshKey()).said == ["restore the public half of the agent's SSH key"]
    assert (machine.agent.public_key(), machine.is_settled(tasks.SshKey())) == (public, True)


def test_gits_identity_stays_text(machine):
    machine.converge(task := tasks.GitIdentity(name='--global "a" #b', email="a@example"))
    assert machine.is_settled(task)
    assert machine.converge(replace(task, email="b@example")).said == ["set git's user.email"]


def test_fjs_login_follows_the_token_and_leaves_the_agents_own(machine):
    path = layout.HOME / ".local/share/forgejo-cli/keys.json"
    files.write_json(path, {"hosts": {"own.example": {}}})
    task = tasks.ForgejoLogin(login=desired.Forgejo(host="forge.example", user="hermes", token_env="TOKEN"))
    machine.converge(task, secrets={"TOKEN": "first-token"})
    assert machine.converge(task, secrets={"TOKEN": "second-token"}).said == ["set fj's login"]
    assert [each for each, text in machine.snapshot().items() if text and b"second-token" in text] == [path]
    assert machine.converge(tasks.ForgejoLogin(login=None)).said == ["remove fj's login"]
    assert json.loads(path.read_text())["hosts"] == {"own.example": {}}


def test_sshd_takes_only_the_listed_keys_and_never_locks_this_run_out(machine):
    machine.apply(tasks.SshKey())
    fingerprint = tools.run("ssh-keygen", "-lf", machine.agent.ssh_key).split()[1]
    task = tasks.Sshd(inbound=[machine.agent.public_key()], settings="# why\nAuthenticationMethods publickey\n")
    machine.facts["journalctl --identifier"] = "Accepted publickey for root from ::1 port 1 ssh2: ED25519 SHA256:other"
    with pytest.raises(Failure, match="would lock you out"):
        machine.apply(task, is_by_ssh=True)
    machine.facts["journalctl --identifier"] = (
        f"Accepted publickey for root from ::1 port 1 ssh2: ED25519 {fingerprint}"
    )
    machine.facts["sshd -T"] = "port 22\nauthenticationmethods publickey\n"
    restart = ["systemctl reset-failed ssh.service", "systemctl try-restart ssh.service"]
    assert machine.converge(task, is_by_ssh=True).commands == restart
    machine.facts["sshd -T"] = "authenticationmethods any\n"
    with pytest.raises(Failure, match="sshd does not apply"):
        machine.apply(task)


def test_sshd_is_turned_off_and_on_again(machine):
    machine.facts["systemctl show"] = "loaded\nactive\n"
    assert machine.converge(tasks.Sshd(inbound=None, settings="a")).commands == []
    assert machine.converge(tasks.Sshd(inbound=False, settings="a")).said == ["turn sshd off"]
    assert (
        machine.converge(tasks.Sshd(inbound=None, settings="a")).commands[0]
        == "systemctl unmask ssh.socket ssh.service"
    )


def test_egress_rules_are_loaded_again_when_they_are_gone_and_removed_before_nftables(machine, installed):
    task = tasks.Egress(allow=[desired.Destination(host="192.168.7.1", port=22)], packages=["nftables"])
    machine.facts["nft list"] = "table inet hermes_host_egress {}"
    assert machine.converge(task).said == ["install nftables", "load the egress rules"]
    assert "ip daddr 192.168.7.1/32 tcp dport 22 accept" in (layout.RUN / "hermes-host-egress.nft").read_text()
    assert machine.is_settled(task)
    machine.facts["nft list"] = 1
    assert machine.converge(task).said == ["load the egress rules"]
    run = machine.converge(task := replace(task, allow=None))
    assert (run.said[0], run.commands[0], machine.is_settled(task)) == ("remove the egress rules", "nft --file -", True)


def test_units_are_started_restarted_and_stopped_but_never_the_gateway(machine):
    content = {layout.UNIT: "1", "a.timer": "1", "b.service": "1", "c.service.d/ours.conf": "1"}
    task = tasks.Units(id="a", content=content, started=["a.timer"])
    machine.facts["systemctl enable"] = lambda _: machine.facts.update({"systemctl show": ON})
    assert machine.converge(task).commands[-1] == "systemctl enable --now a.timer"
    assert machine.is_settled(task)
    run = machine.converge(replace(task, content=dict.fromkeys(content, "2")))
    assert run.commands == ["systemctl daemon-reload", "systemctl try-restart a.timer", "systemctl stop b.service"]
    assert run.reloads == [Loaded.UNIT]
    run = machine.converge(replace(task, content={layout.UNIT: "2", "a.timer": None, "b.service": "2"}))
    assert run.commands == ["systemctl disable a.timer", "systemctl stop a.timer", "systemctl daemon-reload"]
    assert (run.reloads, len(run.said)) == ([], 2)


def test_a_drop_in_restarts_its_unit_and_a_unit_that_is_no_longer_started_is_turned_off(machine):
    machine.facts["systemctl show"] = ON
    task = tasks.Units(id="a", content={"a.timer": "1", "a.timer.d/b.conf": "1"}, started=["a.timer"])
    machine.converge(task)
    task = replace(task, content=task.content | {"a.timer.d/b.conf": "2"})
    assert machine.converge(task).commands == ["systemctl daemon-reload", "systemctl try-restart a.timer"]
    run = machine.converge(task := replace(task, started=[]))
    assert (run.said, run.commands) == (["turn off a.timer"], ["systemctl disable a.timer", "systemctl stop a.timer"])
    assert machine.is_settled(task)
