"""`status`, `diff` and `switch-model show` say what the audit says."""

import json
from functools import partial
from types import SimpleNamespace

import pytest

from hermes_host.commands import preview, result
from hermesctl import audit
from hermesctl.audit import declared, gateway
from hermesctl.commands import status
from hermesctl.contract import layout, tasks
from hermesctl.contract.findings import finding
from hermesctl.engine import verify
from hermesctl.hermes import agent, lock
from hermesctl.services.monitor import audits
from hermesctl.services.releases import build, upgrade
from support import declare, running
from support.releases import on_one_release
from support.watched import watched

LINK = tasks.Links(id="a", commands={"a": "/bin/sh"})
SERVER = finding("mcp.tools", "mcp_servers.notes: lists no tools.")


@pytest.fixture
def planted(monkeypatch):
    """Further findings for an audit that has only the checks which need no Hermes."""
    found, run = [], audit.run

    def drift(context):
        return (each for each in declared.drift(context) if "would link" in each.message)

    checks = [drift, gateway.links, lambda _: found]
    monkeypatch.setattr(audit, "run", lambda hosted, **given: run(hosted, **given | {"checks": checks, "parts": ()}))
    return found


@pytest.fixture
def converge(machine, unit, planted, monkeypatch):
    monkeypatch.setattr(build, "is_in_use", lambda *_: True)
    monkeypatch.setattr(upgrade, "is_due", lambda _: False)
    monkeypatch.setattr(verify, "prove", machine.prove)
    send = partial(machine.send, LINK, running.GATEWAY, desired=declare.desired(**running.SHARED), audits=True)
    assert send().failure is None
    return send


def shown(reply):
    return preview.as_text(preview.of([SimpleNamespace(name="hermes")], {"hermes": reply}, []))


def test_diff_names_the_failure_that_up_would_meet_and_changes_nothing(machine, converge):
    assert shown(converge(check=True)) == "hermes: nothing to change. The gateway would keep running."
    (layout.HERMES_HOME / "SOUL.md").symlink_to("gone")
    before, reply = machine.snapshot(), converge(check=True)
    assert (machine.snapshot(), machine.commands, reply.failure) == (before, [], None)
    assert "so would `hermes-host up`:\n  fail link.broken" in shown(reply)
    assert [each["id"] for each in result.of(reply)["audit_failures"]] == ["link.broken"]
    assert converge(check=True, applies_if_unchanged=True).audit_failures == []  # the run that follows audits
    assert "link.broken" in converge().failure


def test_diff_leaves_out_what_its_changes_mend(converge, unit, planted):
    (layout.BIN / "a").unlink()
    unit["ActiveState"] = "inactive"
    planted += [finding("gateway.down", "It is down."), finding("files.mode", "It is open.")]
    reply = converge(check=True)
    assert ([each.id for each in reply.audit_failures], len(reply.changes)) == (["files.mode"], 2)
    assert "unless these changes mend it" in shown(reply)


def test_diff_repeats_what_up_has_found_by_starting_the_servers(machine, converge, planted):
    def failed_once():
        planted.append(SERVER)
        assert "mcp.tools" in converge().failure
        planted.clear()
        assert f"last tried: {SERVER.message}" in shown(converge(check=True))

    failed_once()
    assert (converge().failure, converge(check=True).audit_failures) == (None, [])
    failed_once()
    other = running.configuration(mcp_servers={"wiki": {"url": "https://wiki.example/mcp"}})
    machine.apply(other, secrets=running.SECRETS)
    assert audits.of_the_servers(machine.agent) == []


def test_status_fails_when_the_audit_does_and_no_longer(machine, unit, planted, monkeypatch, capsys):
    def said():
        capsys.readouterr()
        code = status.main(as_json=True)
        return code, [each["id"] for each in json.loads(capsys.readouterr().out)["findings"]]

    monkeypatch.setattr(agent, "find", lambda: machine.agent)
    with watched(machine, unit, monkeypatch) as host:
        host.minutes()
        audits.keep([finding("files.mode", "It was open.")])
        assert said() == (0, [])
        (link := layout.HERMES_HOME / "SOUL.md").symlink_to("gone")
        assert said() == (1, ["link.broken"])
        with monkeypatch.context() as converging:
            converging.setattr(lock, "is_held", lambda: True)
            assert said() == (1, ["files.mode"])
        link.unlink()
        planted.append(finding("gateway.disconnected", "The monitor has yet to see this."))
        assert said() == (1, ["gateway.disconnected"])
        planted.clear()
        audits.keep_the_servers(machine.agent, [SERVER])
        assert said() == (0, ["mcp.tools"])
        assert (status.main(as_json=False), "The audit warns" in capsys.readouterr().out) == (0, False)
        planted.append(finding("cron.ends", "It stops."))
        assert (status.main(as_json=False), "The audit warns of cron.ends." in capsys.readouterr().out) == (0, True)


@on_one_release
def test_show_has_the_audits_findings_on_the_routes(home):
    home.write("config.yaml", "model: {provider: opnerouter, default: any}\n")
    shown = json.loads(home.switch("show --json").stdout)["findings"]
    assert [each["id"] for each in shown] == ["model.none", "config.route"]
    assert "fail model.none: No entry" in home.switch("show").stdout
