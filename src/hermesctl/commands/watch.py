"""What the timer runs: an audit, and word to the home channels when a failure appears or clears."""

import time
from contextlib import suppress

from hermesctl import audit, bridge
from hermesctl.audit import deep
from hermesctl.base import files, redact, tree
from hermesctl.base.errors import Failure
from hermesctl.contract import layout
from hermesctl.contract.desired import Config, Gateway
from hermesctl.contract.findings import Finding
from hermesctl.contract.platforms import PLATFORMS
from hermesctl.hermes import agent
from hermesctl.hermes.agent import Agent
from hermesctl.services.converge import journal, lease
from hermesctl.services.gateway import mirror

_RECORD = layout.STATE / "watch.json"
_DAY = 86400


def main() -> int:
    last_run = lease.holder()
    if _is_changing():
        return 0
    hosted, record = agent.hosted(), files.read_record(_RECORD)
    declared = hosted.declared.required(Gateway).watch
    with suppress(Failure, OSError):  # the audit says what is wrong with the file
        mirror.restore(hosted)
    if not declared.daily_probe:
        record["probe"] = {}
    elif time.time() - record.get("probed_at", 0) > _DAY:
        record |= {"probe": _by_id(audit.run(hosted, checks=[deep.models], parts=())), "probed_at": time.time()}
    failing, told = _by_id(audit.run(hosted, may_reuse=False)) | record.get("probe", {}), record.get("told", {})
    if _is_changing() or lease.holder() != last_run:
        files.write_record(_RECORD, record, 0o600)  # the probe is paid for
        return 0
    lines = [
        *(f"Audit failure: {text}" for name, text in failing.items() if name not in told),
        *(f"Audit: {name} has cleared." for name in told if name not in failing),
    ]
    print("\n".join(lines))
    delivered = not lines or _tell(hosted, declared.platforms, "\n".join(lines))
    files.write_record(_RECORD, record | {"told": failing if delivered else told}, 0o600)
    return 0 if delivered else 1


def _is_changing() -> bool:
    """In the middle of a converge, or of the way back, everything looks like drift."""
    return lease.is_live() or lease.has_a_task_at_work() or journal.is_being_watched()


def _by_id(findings: list[Finding]) -> dict[str, str]:
    """Messages vary from run to run. It is news when a kind of failure comes or goes."""
    failing = audit.failures(findings)
    return {
        each.id: f"{each.id}: {' '.join(other.message for other in failing if other.id == each.id)[:600]}"
        for each in failing
    }


def _tell(hosted: Agent, platforms: list[str], message: str) -> bool:
    """On every platform, as one of them may be the failure. The agent has no say in where it goes."""
    declared, sends = hosted.declared.required(Config), []
    for name in platforms:
        request = {"platform": name, "chat": declared.env.get(PLATFORMS[name].home_channel)}
        request["base_url"] = tree.get(declared.home, ("platforms", name, "extra", "base_url"), None)
        sends.append(bridge.begin(hosted, "send", request | {"message": redact.for_chat(message)}, timeout=120))
    failures = []
    for wait in sends:
        try:
            wait()
        except Failure as failure:
            failures.append(failure)
            print(redact.text(str(failure), hosted.secrets()))
    return len(failures) < len(platforms) or not platforms
