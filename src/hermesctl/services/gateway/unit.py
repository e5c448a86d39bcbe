"""Talking to systemd about the gateway's unit."""

import os
import time

from hermesctl.base import process
from hermesctl.base.run import Change, Run
from hermesctl.contract import layout
from hermesctl.hermes import stopped
from hermesctl.hermes.agent import Agent
from hermesctl.services.gateway import start_inhibit, unit_inputs
from hermesctl.services.gateway.launch import REFUSAL

# What makes the unit a long-running service. Everything else in [Service] is its environment.
_LIFECYCLE = ("Exec", "Type", "Restart", "Watchdog", "Timeout", "Kill", "Notify", "RuntimeDirectory", "Success")
_PROPERTY = "--property="


def status() -> dict[str, str]:
    names = "ActiveState,SubState,UnitFileState,MainPID,NRestarts,InvocationID,ExecMainStartTimestampMonotonic"
    lines = process.output(["systemctl", "show", f"--property={names}", layout.UNIT]).splitlines()
    return dict(line.split("=", 1) for line in lines)


def is_on(*names: str) -> bool:
    """Return whether each of these units runs now and after a boot."""
    states = process.attempt(["systemctl", "show", "--value", "--property=ActiveState,UnitFileState", *names]).stdout
    return sorted(states.split()) == sorted(len(names) * ["active", "enabled"])


def off(*names: str) -> list[str]:
    """Return the units that are not on. If all are, one call of systemctl tells."""
    return [] if not names or (names[1:] and is_on(*names)) else [name for name in names if not is_on(name)]


def systemctl(*words: str) -> None:
    if not ({"start", "restart"} & set(words) and stopped.since()):
        process.attempt(["systemctl", *words, layout.UNIT])


def stop() -> None:
    process.output(["systemctl", "stop", layout.UNIT])


def restart(*, is_frozen: bool = False, waits: bool = True) -> None:
    """Restart the gateway, and leave it to health.require_connected to explain a failure."""
    process.output(["systemctl", "daemon-reload"])
    systemctl("reset-failed")
    if is_frozen:  # it would sit out the whole of TimeoutStopSec=
        systemctl("kill", "--signal=KILL")
    systemctl("restart", *([] if waits else ["--no-block"]))


def refusal() -> str | None:
    """Return our launcher's reason, if it gave one. Hermes' own lines can hold a token, so they stay in the journal."""
    if start_inhibit.reasons():
        return REFUSAL + start_inhibit.why()
    selector = f"_SYSTEMD_INVOCATION_ID={status()['InvocationID']}"
    process.attempt(["journalctl", "--sync"])
    lines = process.attempt(["journalctl", "--output=cat", selector]).stdout.splitlines()
    reasons = [line.replace("\t", "\n") for line in lines if line.startswith(REFUSAL)]
    return reasons[-1] if reasons else None


def why_down() -> str:
    return refusal() or f"The gateway is not running.\nFor the reason: journalctl -u {layout.UNIT}"


def can_lend_its_environment(agent: Agent) -> bool:
    return agent.is_hosted and os.geteuid() == 0 and (layout.UNITS / layout.UNIT).exists()


def same_environment() -> list[str]:
    """Return the start of a command line that runs a program with the unit's user, variables and sandbox."""
    section, properties = "", []
    for line in map(str.strip, process.output(["systemctl", "cat", layout.UNIT]).replace("\\\n", " ").splitlines()):
        if line.startswith("["):
            section = line
        elif section == "[Service]" and "=" in line and not line.startswith(("#", ";", *_LIFECYCLE)):
            properties.append(_PROPERTY + "=".join(map(str.strip, line.split("=", 1))))
    return ["systemd-run", "--quiet", "--pipe", "--wait", "--collect", "--expand-environment=no", *properties]


def same_environment_and_its_inputs() -> tuple[list[str], list[object]]:
    """Return `same_environment`, and a value that changes with whatever else systemd then gives the program."""
    of_the_manager = process.start(["systemctl", "show-environment"])
    prefix = same_environment()
    text = "\n".join(word.removeprefix(_PROPERTY) for word in prefix)
    named = [(path, path.stat().st_ino, path.stat().st_ctime_ns) for path in unit_inputs.named_in(text)]
    # If the program sees other files than we do, nothing shows that they are still the same.
    return prefix, [of_the_manager.result().stdout, named, unit_inputs.moves_paths(text) and time.time_ns()]


def beside(*, swamp: bool, dashboard: bool) -> list[str]:
    """Return the units that run the agent's code beside the gateway."""
    return [name for name, is_used in ((layout.SWAMP_UNIT, swamp), (layout.DASHBOARD_UNIT, dashboard)) if is_used]


def keep_on(name: str, what: str, run: Run, mends: str = "") -> None:
    """Start and enable a unit beside the gateway. Whether it stays up is the caller's to see."""
    if not is_on(name) and run.report(Change(f"start {what}", mends=mends)):
        process.output(["systemctl", "enable", name])
        process.attempt(["systemctl", "restart", name])
