"""The parts of the audit that a converge begins early."""

import pytest

from hermes_host.commands.play import SoFar
from hermesctl import audit
from hermesctl.base import files
from hermesctl.base.errors import Failure
from hermesctl.contract import layout
from hermesctl.engine import ahead
from hermesctl.hermes import applied
from hermesctl.services import servers
from hermesctl.services.gateway import health, start_inhibit
from hermesctl.services.releases import upgrade
from support.running import GATEWAY, RESTART

LEFT = "hermes-host-servers.json"


@pytest.fixture
def begun(monkeypatch):
    found = []
    monkeypatch.setattr(servers, "start_ahead", lambda _: found.append("servers"))
    monkeypatch.setattr(audit, "rehearse", lambda _: found.append("rehearsal"))
    return found


@pytest.mark.parametrize("obstacle", [None, "no audit", "no gateway yet", "an upgrade", "a hold"])
def test_the_survey_starts_the_servers_only_if_they_will_start_the_same_at_the_audit(
    machine, begun, monkeypatch, obstacle
):
    monkeypatch.setattr(upgrade, "is_due", lambda _: obstacle == "an upgrade")
    if obstacle != "no gateway yet":
        applied.keep(GATEWAY, "gateway")
    if obstacle == "a hold":
        start_inhibit.place("config")
    (layout.RUN / LEFT).write_text("the answer of an earlier run")
    assert ahead.at_the_survey(is_the_audit_to_come=obstacle != "no audit") is (obstacle is None)
    assert (begun, (layout.RUN / LEFT).exists()) == ([] if obstacle else ["servers"], False)


def starting(machine, stages):
    """systemd shows each stage once, and then stays at the last."""

    def show(_):
        stage = stages.pop(0) if len(stages) > 1 else stages[0]
        return "".join(f"{name}={value}\n" for name, value in stage.items())

    machine.facts["systemctl show --property"] = show


@pytest.mark.parametrize(("writes_its_state", "stages_left"), [(True, [2]), (False, [])])
def test_the_wait_is_used_once_the_new_process_connects_and_lasts_until_systemd_is_done(
    machine, writes_its_state, stages_left
):
    files.write_json(layout.HERMES_HOME / "gateway_state.json", {"pid": 8 if writes_its_state else 6})
    steps = [("stop-sigterm", "8"), ("start", "7"), ("start", "8"), ("start", "8")]
    stages = [*({"Job": "1", "SubState": state, "MainPID": pid} for state, pid in steps), {"Job": ""}]
    starting(machine, stages)
    seen = []
    health.restart_and_meanwhile(machine.agent, lambda: seen.append(len(stages)))
    assert (seen, stages) == (stages_left, [{"Job": ""}])


@pytest.mark.parametrize("obstacle", [None, "not the first", "no audit", "a task of the user's"])
def test_only_a_first_start_right_before_the_audit_is_used(machine, unit, begun, monkeypatch, obstacle):
    def restart(_, work):
        work()
        machine.facts[RESTART]("")

    monkeypatch.setattr(health, "restart_and_meanwhile", restart)
    unit.update(UnitFileState="enabled" if obstacle == "not the first" else "disabled", ActiveState="inactive")
    to_come = [] if obstacle == "no audit" else ["audit"]
    reply = machine.send(GATEWAY, to_come=to_come, has_only_our_roles=obstacle != "a task of the user's")
    assert (reply.failure, begun) == (None, [] if obstacle else ["servers", "rehearsal"])
    so_far = SoFar(play="1", is_by_ssh=True)
    so_far.take(GATEWAY, "gateway", reply, check=False)
    assert so_far.has_servers_ahead is (obstacle is None)


def test_what_fails_ahead_is_left_to_the_audit(machine, begun, monkeypatch):
    def fail(_):
        raise Failure("Hermes gave no answer.")

    monkeypatch.setattr(audit, "rehearse", fail)
    assert ahead.while_the_gateway_connects() is False
