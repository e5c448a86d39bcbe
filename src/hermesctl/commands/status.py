"""`hermesctl status`: why the bot is silent, by the audit and the monitor's checks. It mends nothing."""

import json
from dataclasses import asdict
from datetime import datetime

from hermesctl.base import files, log, redact, table
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.contract import chain, reports
from hermesctl.contract.findings import Finding, finding
from hermesctl.engine import verify
from hermesctl.hermes import agent, host_name, records, spend, stopped, traffic
from hermesctl.services.backup import state as backup
from hermesctl.services.gateway import loaded_digest
from hermesctl.services.models import chats
from hermesctl.services.monitor import audits, brain, checks, healing, models, state
from hermesctl.services.monitor.context import MonitorContext
from hermesctl.services.monitor.state import Problem

_STALE_SECONDS = 300
_STATES = {"platform.token": "rejected", "platform.unreachable": "unreachable", "platform.conflict": "in conflict"}


def main(*, as_json: bool) -> int:
    if not agent.find().is_hosted:
        raise Failure("This Hermes has no declaration, so nothing watches it.\nUse: hermesctl audit")
    report = read(verify.as_it_is(agent.hosted()))
    if as_json:
        print(json.dumps({"schema": files.SCHEMA, **report}))
    else:
        print(table.render(("HERMES", "GATEWAY", "CHAT", "MODEL"), [reports.summary(report)]))
        print("", *reports.details(report), sep="\n")
    return int(not report["healthy"])


def for_the_workstation() -> None:
    print(json.dumps({"schema": files.SCHEMA, **read(verify.as_it_is(agent.hosted()))}))


def read(audited: list[Finding] | None = None) -> Data:
    context = MonitorContext(agent.hosted(), state.read(), audited)
    problems = checks.run(context)
    problems += healing.given_up(context.state, problems, context.now)
    found = audits.completed(context, [each.finding for each in problems])
    # After a reboot there is no last check, and the gateway's start stands in for one.
    started = loaded_digest.written_at() if context.live.pid else 0
    if (at := context.state.checked_at or started) and context.now - at > _STALE_SECONDS:
        message = f"The monitor has not run for {(context.now - at) // 60} minutes."
        found.append(finding("watch.stale", message, fails=bool(context.declared.watch.spend)))
    primary, fallback, pinned = "unknown", context.history.fallback, []
    with log.ignoring(Failure, OSError):  # a finding names the file
        primary = chain.describe(context.routes[:1])
        with context.hosted.acting():
            pinned = chats.pinned(context.hosted, context.config)
    found += [each.as_finding() for each in pinned]
    found.sort(key=lambda each: each.severity != "fail")
    of_the_audit, shown = audits.read().findings if audited is None else audited, {each.id for each in found}

    def timed(when: int | None, **more: object) -> Data | None:
        at = when and datetime.fromtimestamp(min(max(when, 0), 2**32)).astimezone().isoformat()
        return {"at": at, "seconds_ago": context.now - when, **more} if when else None

    history, turn = context.history, context.history.last_turn
    backups, running = backup.State(), traffic.running_turns(context.live)
    with log.ignoring(Failure):  # a finding names the file
        backups = backup.read() if backup.settings() else backups
    gateway = "frozen" if any(each.id == "gateway.frozen" for each in found) else context.unit["ActiveState"]
    report = {
        "healthy": not any(each.severity == "fail" for each in found),
        "version": records.installed_release().version,
        "gateway": "stopped" if stopped.since() and gateway == "inactive" else gateway,
        "stopped": timed(stopped.since()),
        "platforms": {name: _state(context, name, problems) for name in context.declared.platforms},
        "model": primary,
        "chats": list(map(asdict, pinned)),
        "fallback": fallback and timed(fallback.since, model=fallback.model, text=models.in_words(fallback)),
        "last_in": history.last_in and timed(history.last_in.at, platform=history.last_in.platform),
        "last_out": history.last_out and timed(history.last_out.at, platform=history.last_out.platform),
        "last_turn": turn and timed(turn.at, model=turn.model, source=turn.source, answered=not turn.reason),
        "running": [timed(each.at, model=each.model, source=each.source) for each in running],
        "last_refused": (last := history.refused) and timed(last.at, platform=last.platform, user=last.user),
        "last_sync": timed(brain.last_sync(context)),
        "last_backup": timed(backups.taken_at),
        "last_restored": timed(backups.checked_at),
        "last_audit": timed(audits.read().audited_at),
        "last_check": timed(context.state.checked_at),
        "spend": spend.as_json(),
        "audit_warnings": sorted({each.id for each in of_the_audit if each.severity == "warn"} - shown),
        "findings": [host_name.in_a_finding(each).as_json() for each in found],
    }
    return dict(redact.data(report, context.hosted.secrets()))


def _state(context: MonitorContext, name: str, problems: list[Problem]) -> str:
    claimed = context.platform(name) or "down"
    for problem in (each for each in problems if each.group == name):
        return _STATES.get(problem.finding.id) or ("deaf" if claimed == "connected" else claimed)
    return claimed
