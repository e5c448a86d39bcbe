"""Each dangerous command that no longer asks is named, and asks again unless it is declared or approved."""

import pytest
import yaml

from hermes_host.commands.init.import_home import Import
from hermesctl import audit
from hermesctl.audit import undeclared
from hermesctl.audit.context import AuditContext
from hermesctl.audit.effective.approvals import FACET
from hermesctl.base import files, yamlfile
from hermesctl.hermes import approvals
from hermesctl.hermes.declared import Declared
from support import declare
from support.findings import expect, note
from support.releases import on_one_release
from support.running import GATEWAY, SECRETS, SHARED, STOP, configuration, unit  # noqa: F401
from test_against_a_declaration import agent  # noqa: F401

DELETE, PUSH = "recursive delete", "git force push (rewrites remote history)"


def test_the_audit_says_what_each_entry_lets_pass(home):
    wanted = {
        DELETE: 'lets every dangerous command of the class "recursive delete" run unasked',
        r"(python[23]?|perl|ruby|node)\s+<<": 'lets .* "script execution via heredoc"',  # as an old release wrote it
        "execute_code": "lets any Python code",
        "git *": "lets every command of that form.* such as .*git force push",
        "*": "lets every single command",
        "rm -rf build": 'lets that one command, of the class "recursive delete"',
        "rm": "matches nothing",
        "^rm .*": "matches nothing",
        "cd /tmp && rm -rf build": "matches nothing",
    }
    settings = {"command_allowlist": list(wanted), "approvals": {"mode": "manual"}}
    home.write("config.yaml", yaml.safe_dump(home.config() | settings))
    home.env["HERMES_YOLO_MODE"] = "1"
    status, found = home.audit()
    for entry, words in wanted.items():
        start = f"effect.approvals: `{entry}` in command_allowlist "
        expect([each.removeprefix(start) for each in found if each.startswith(start)], words)
    expect(found, "effect.approvals: .* in a chat. In effect: it runs unasked. Declared: it needs approval.")
    assert status == 1


@on_one_release
def test_approval_is_for_each_entry(home, agent, monkeypatch):  # noqa: F811
    monkeypatch.setattr(Declared, "required", lambda *_: agent.declared.config())

    def audited(*entries):
        home.write("config.yaml", yaml.safe_dump(home.config() | {"command_allowlist": list(entries)}))
        parts = ["release", FACET.part, "declared", FACET.baseline_part]
        found = audit.run(agent, checks=[FACET, undeclared.extras], parts=parts)
        note(each.id for each in found)
        return [str(each) for each in found if "command_allowlist" in str(each)]

    [found] = audited(DELETE)
    expect([found], "(?s)warn effect.approvals: .*hermesctl approve 'recursive delete'")
    assert undeclared.approve(AuditContext(agent, None, ["release"]), ["command_allowlist"]) == [f"command {DELETE}"]
    expect(audited(DELETE, PUSH), "info approvals.waived: `recursive delete`", "warn effect.approvals: `git force")


def test_validate_and_an_import_name_each_class(tmp_path):
    (path := tmp_path / "config.yaml").write_text(
        yaml.safe_dump({"model": {"provider": "openrouter", "default": "a/b"}, "command_allowlist": [DELETE, "rm *"]})
    )
    for said in (declare.said(declare.problems(config={"command_allowlist": [DELETE, "rm *"]})), Import(path).to_fill):
        assert 'every dangerous command of the class "recursive delete" run unasked' in str(said)
        assert "`rm *` lets every command of that form" in str(said)


@pytest.mark.parametrize("declared", [[], ["execute_code"]])
def test_a_converge_stops_the_gateway_and_removes_what_is_not_approved(machine, unit, declared):  # noqa: F811
    task = configuration(**SHARED, config={"command_allowlist": declared} if declared else {})
    machine.converge(task, secrets=SECRETS)
    machine.apply(GATEWAY)
    path = machine.agent.config_file
    path.write_text(yamlfile.dump(yamlfile.read(path) | {"command_allowlist": [DELETE, PUSH, *declared]}))
    approvals.write(machine.agent, {"command": {PUSH: files.digest(PUSH)}})
    at_the_stop = []
    machine.facts[STOP] = lambda _: at_the_stop.extend(yamlfile.read(path)["command_allowlist"])

    run = machine.converge(task, secrets=SECRETS)
    assert run.said == ["remove `recursive delete` from command_allowlist, so that Hermes asks again"]
    assert (DELETE in at_the_stop, yamlfile.read(path)["command_allowlist"]) == (True, [PUSH, *declared])
    machine.apply(GATEWAY)
    assert machine.is_settled(task, secrets=SECRETS)


def test_a_list_that_was_approved_as_a_whole_stays(machine):
    machine.converge(task := configuration(), secrets=SECRETS)
    with machine.agent.config_file.open("a") as config:
        config.write(f"command_allowlist: [{DELETE}]\n")
    approvals.write(machine.agent, {"config": {"command_allowlist": files.digest([DELETE])}})
    assert machine.is_settled(task, secrets=SECRETS)
