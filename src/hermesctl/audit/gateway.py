"""The running gateway."""

import os
import pwd
import re
import time
from collections.abc import Iterator
from pathlib import Path

from hermesctl.audit.context import AuditContext
from hermesctl.base import log
from hermesctl.contract import layout
from hermesctl.contract.findings import Finding, finding, some
from hermesctl.hermes import stopped
from hermesctl.services.gateway import running, unit
from hermesctl.services.monitor import shared_checks


def processes(context: AuditContext) -> Iterator[Finding]:
    agent = context.agent
    with agent.acting():
        state = agent.gateway_state()
    alive = [each for each in running.gateways() if agent.is_hosted or each.uid == agent.user.pw_uid]
    ours = [each for each in alive if each.home.resolve() == context.home.resolve()]
    yield from shared_checks.duplicate_gateways([each.pid for each in (alive if agent.is_hosted else ours)])
    if agent.is_hosted and stopped.since():
        yield shared_checks.agent_stopped(agent)
        return
    if not ours:
        if stray := next((each for each in alive if agent.is_hosted or _is_meant_for(context, each)), None):
            yield finding("gateway.elsewhere", f"The gateway's home is {stray.home}, and the CLI's {context.home}.")
        elif agent.is_hosted:
            yield shared_checks.gateway_down()
        elif state:
            yield finding("gateway.down", "The gateway is not running.")
        else:
            yield finding("gateway.absent", f"No gateway has run in {context.home}.")
        return
    reported = state if state.get("pid") in [each.pid for each in ours] else {}
    declared = agent.declared.gateway()
    for name in declared.platforms if declared else reported.get("platforms", {}):
        yield from shared_checks.disconnected(reported, name)
    prefix = Path(context.rehearsed("release")["executable"]).parent.resolve()
    if ours[0].program.is_absolute() and ours[0].program.parent.resolve() != prefix:
        yield finding("gateway.elsewhere", f"The gateway runs {ours[0].program}, and the CLI is in {prefix}.")


def _is_meant_for(context: AuditContext, other: running.Gateway) -> bool:
    """Return whether a gateway in another home is this agent's. It is not if a user has chosen a home for each."""
    user_home = Path(context.agent.environment().get("HOME", context.agent.user.pw_dir))
    if Path(other.variables.get("HOME", user_home)) != user_home or other.home.parent == context.home / "profiles":
        return False
    is_set_up = any(os.access(other.home / name, os.F_OK) for name in ("config.yaml", ".env"))
    return not is_set_up or context.home.resolve() == (user_home / ".hermes").resolve()


def units(context: AuditContext) -> Iterator[Finding]:
    user = context.agent.user
    found = running.unit_files([Path(context.agent.environment().get("HOME", user.pw_dir))])
    if len(found) > 1 and (context.agent.is_hosted or len({path.name for path in found}) < len(found)):
        yield finding("gateway.duplicate", f"Each of these starts a gateway: {some(found)}.")
    lingers = Path("/var/lib/systemd/linger", user.pw_name).exists()
    if any(path.parent != layout.UNITS for path in found) and not lingers:
        yield finding("gateway.no-linger", f"{user.pw_name} has a unit for the gateway, and does not linger.")
    if layout.UNITS / layout.UNIT in found and Path("/run/systemd/system").is_dir():
        status = unit.status()
        since = status["ExecMainStartTimestampMonotonic"]
        if int(status["NRestarts"]) >= 3 and time.monotonic() - int(since) / 1e6 < 300:
            message = "systemd has restarted the gateway three times or more, last within 5 minutes."
            yield finding("gateway.looping", message)


def homes(context: AuditContext) -> Iterator[Finding]:
    accounts = pwd.getpwall() if context.agent.is_hosted else []
    candidates = {Path(account.pw_dir, ".hermes") for account in accounts}
    homes = {path for path in candidates if os.access(path / "config.yaml", os.F_OK)}
    others = {path for path in homes if not path.samefile(context.home)}
    if (context.home / "active_profile").exists():
        others.add(context.home / "active_profile")
    if others:
        yield finding("home.second", f"Some commands may use another home, by {some(others)}.")


def links(context: AuditContext) -> Iterator[Finding]:
    patterns = ("*", "memories/*", "skills/*", "plugins/*")
    for link in (path for pattern in patterns for path in context.home.glob(pattern)):
        if link.is_symlink() and not link.exists():
            yield finding("link.broken", f"{link} leads to {link.readlink()}, which is not there.")


def replaced_libraries(context: AuditContext) -> Iterator[Finding]:
    with log.ignoring(OSError):  # it has just ended
        maps = Path(f"/proc/{context.gateway.pid}/maps").read_text(errors="replace") if context.gateway else ""
        if replaced := {Path(path).name for path in re.findall(r" (/usr/\S+) \(deleted\)$", maps, re.MULTILINE)}:
            yield finding("gateway.outdated", f"The gateway needs a restart: an update has replaced {some(replaced)}.")
