"""Which runs `up` makes and what it prints, with the hosts' replies given. Molecule has it with a real host."""

import json
from types import SimpleNamespace

import pytest

from hermes_host.commands import playbook, progress, prompt, provision
from hermes_host.inventory import connection
from hermes_host.proxmox import planning
from hermesctl.base.errors import Failure
from hermesctl.base.run import Change, Level, Note
from hermesctl.contract.exchange import Reply
from hermesctl.hermes import root_secrets
from support import declare, running, tools
from support.lab import eventually

REBOOT = {"host": "one", "action": "update", "what": "the container", "details": [], "reboots": True}


@pytest.fixture
def lab(monkeypatch):
    """Two hosts, of which `two` has a change."""
    lab = SimpleNamespace(runs=[], planned=[], questions=[], notes=[Note("The audit passes.")], refusal=None)

    def run(inventory, hosts, options, progress=None):
        lab.runs += [("check" if options.check else "real", [each.name for each in hosts])] if hosts else []
        one = Reply(notes=lab.notes, is_final=not options.check or "one" in options.applies_if_unchanged)
        replies = {"one": lab.refusal or one, "two": Reply(changes=[Change("install jq")], is_final=not options.check)}
        return {each.name: replies[each.name] for each in hosts}

    workspace = SimpleNamespace(run=lambda *_: lab.runs.append("the plan"))
    monkeypatch.setattr(
        provision, "_ready", lambda *_: [SimpleNamespace(name=name, lxc=None) for name in ("one", "two")]
    )
    monkeypatch.setattr(planning, "make", lambda *_, **__: planning.Plan(lab.planned and workspace, lab.planned, {}))
    monkeypatch.setattr(playbook, "run", run)
    monkeypatch.setattr(prompt, "confirm", lambda question, **_: lab.questions.append(question))
    return lab


@pytest.mark.parametrize(
    ("confirmed", "planned", "runs", "questions"),
    [
        (True, [], [("real", ["one", "two"])], []),
        (False, [], [("check", ["one", "two"]), ("real", ["two"])], ["Converge two?"]),
        (True, [REBOOT], [("check", ["one"]), "the plan", ("real", ["one", "two"])], []),
        (
            False,
            [REBOOT],
            [("check", ["one", "two"]), "the plan", ("real", ["one", "two"])],
            ["Apply this, and converge one, two?"],
        ),
    ],
)
def test_a_host_is_visited_twice_only_for_a_question_or_a_plan(lab, confirmed, planned, runs, questions):
    lab.planned = planned
    provision.up(None, confirmed=confirmed)
    assert (lab.runs, lab.questions) == (runs, questions)


def test_with_nothing_to_change_the_verdict_has_under_eight_lines(lab, capsys):
    lab.notes += [
        Note("MCP server a: 3 tools.", Level.DETAIL),
        *(Note(f"{n}\n  Fix: it", Level.WARNING) for n in range(9)),
    ]
    provision.up(None, confirmed=True)
    lines = capsys.readouterr().out.splitlines()
    assert (lines[:3], len(lines)) == (["one: nothing to change.", "one: The audit passes.", "one: Warning: 0"], 6)
    assert lines[-1] == "one: And 6 more. See: hermes-host audit one"


@pytest.mark.parametrize("cause", ["an older release", "root's secret"])
def test_what_a_host_refuses_stops_up_before_the_plan_is_applied(lab, machine, unit, cause):
    if cause == "an older release":
        running.use_release("0.22.5")
        fields = {"desired": declare.desired(**running.SHARED, version="0.19.0"), "secrets": running.SECRETS}
    else:
        root_secrets.keep(root_secrets.BACKUP, secrets := {"LOGIN": "of-the-server"})
        fields = {"secrets": running.SECRETS | secrets, "unnamed_secrets": ["LOGIN"]}
    lab.planned = [REBOOT]
    lab.refusal = machine.send(running.configuration(**running.SHARED, config={"a": 1}), check=True, **fields)
    with pytest.raises(Failure, match=r"^Nothing was changed"):
        provision.up(None, confirmed=True)
    assert lab.runs == [("check", ["one"])]


def test_a_change_is_shown_once_whether_the_journal_or_the_reply_brings_it(monkeypatch, capsys):
    entry = '{"HERMES_STEP": "Install", "MESSAGE": "Install: install \\u001b[2Jjq"}'
    monkeypatch.setattr(connection, "ssh_command", lambda *_: ["printf", "%s\\n", "Welcome!", entry])
    with progress.Progress() as shown:
        host = progress.HostProgress(shown, SimpleNamespace(name="one"), is_named=False)
        host.follow()
        eventually(lambda: shown.last_step, 5, 0.01)
        host.finish([Change("install \x1b[2Jjq", resource="Install"), Change("link fd", resource="Link")])
    lines = [line.rpartition("] ")[2].strip() for line in capsys.readouterr().out.splitlines()]
    assert lines == ["Install", "install  [2Jjq", "Link", "link fd"]


@pytest.fixture
def up(tmp_path):
    """The real command, against a host that answers with what `ssh` prints."""

    def up(ssh, ansible_cfg=""):
        (program := tmp_path / "ssh").write_text(f"#!/bin/sh\n{ssh}\n")
        program.chmod(0o755)
        (tmp_path / "ansible.cfg").write_text(ansible_cfg)
        host = declare.settings() | {"ansible_ssh_executable": str(program), "ansible_host": "127.0.0.1"}
        return tools.attempt("hermes-host", "up", "--yes", "-i", tools.write_inventory(tmp_path / "a.yaml", a=host))

    return up


def test_ansible_cfg_leaves_out_no_role_and_an_install_of_python_is_a_change(up, tmp_path):
    ssh = f"""case "$*" in *python=missing*) echo python=installed;;
        *_unpack*) cat > {tmp_path}/sent; echo '{{"reply": {{}}}}';; esac"""
    result = up(ssh, "[defaults]\nno_log = true\n[tags]\nrun = base\nskip = cron,verify")
    request = json.loads((tmp_path / "sent").read_text())["request"]
    assert (request["audits"], request["is_whole"]) == (True, True)
    assert "cron" in {each["role"] for each in request["resources"]}
    assert result.returncode == 0, result.output
    result = up(ssh)
    assert (result.stdout.count("Install Python"), "nothing to change" in result.stdout) == (1, False)


def test_a_host_that_cannot_be_reached_is_not_said_to_fail_at_an_install(up):
    result = up("echo No route to host >&2; exit 255")
    assert (result.returncode, "No route to host" in result.output, "Install" in result.output) == (1, True, False)


def test_a_playbook_that_ends_without_a_word_is_a_failure(monkeypatch):
    monkeypatch.setattr(playbook, "_execute", lambda *_: None)
    monkeypatch.setattr("os.environ", {})
    assert playbook.run([], [SimpleNamespace(name="one")], playbook.Options())["one"].failure
