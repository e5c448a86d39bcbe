"""A shared bot that runs on the recorded machine."""

import pytest

from hermesctl import bridge
from hermesctl.base import envfile, files
from hermesctl.contract import layout, tasks
from hermesctl.services.gateway import loaded_digest, start_inhibit
from support import declare, roles

SECRETS = declare.with_secrets()
SHARED = {"posture": "guests", "chat": {"telegram": {"owners": [111], "guests": [222]}}}
STOP, RESTART = (f"systemctl {verb} {layout.UNIT}" for verb in ("stop", "restart"))
GATEWAY = tasks.Gateway(platforms=["telegram"], connect_seconds=0, stable_seconds=0, may_upgrade=False)


def task_of(key, role, **changes):
    return roles.tasks_of(declare.desired(**changes), role)[key]


def configuration(**changes):
    return task_of("configuration", "config", **changes)


def use_release(version="0.19.0", interpreter=None):
    record = {"id": "any", "version": version, "launcher": "/no/hermes", "interpreter": interpreter, "owner": "root"}
    files.write_record(layout.RELEASE_RECORD, record)
    return record


def admitted():
    return envfile.read(layout.MANAGED / ".env")["TELEGRAM_ALLOWED_USERS"]


@pytest.fixture
def unit(machine, monkeypatch):
    """What `systemctl show` says of the gateway of a shared bot, which runs."""
    state = {"ActiveState": "active", "SubState": "running", "UnitFileState": "enabled", "MainPID": "7"}
    state["InvocationID"] = "1"

    def start(_):
        state["ActiveState"] = "failed" if start_inhibit.reasons() else "active"
        loaded_digest.record(machine.agent)

    monkeypatch.setattr(bridge, "call", lambda *_: {"variables": {}})  # those of the providers, in Hermes' registry
    machine.facts |= {
        "systemctl show --property": lambda _: "".join(f"{name}={value}\n" for name, value in state.items()),
        STOP: lambda _: state.update(ActiveState="inactive"),
        RESTART: start,
    }
    machine.converge(configuration(**SHARED), secrets=SECRETS)
    files.write(layout.UNITS / layout.UNIT, "[Service]\n")
    use_release()
    files.write_json(
        layout.HERMES_HOME / "gateway_state.json", {"pid": 7, "platforms": {"telegram": {"state": "connected"}}}
    )
    start("")
    return state
