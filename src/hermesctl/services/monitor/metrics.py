"""The agent's state in Prometheus' text format, for node_exporter to serve."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from datetime import datetime

from hermesctl.base import files, log, redact, web
from hermesctl.base.errors import Failure
from hermesctl.contract import layout
from hermesctl.hermes import job_runs, spend, stopped
from hermesctl.services.backup import state as backup
from hermesctl.services.models import probe
from hermesctl.services.monitor import audits, brain, connection
from hermesctl.services.monitor.context import MonitorContext
from hermesctl.services.monitor.state import Problem
from hermesctl.services.usage import ledger

MEANINGS = {
    "check_timestamp_seconds": "When the monitor last ran.",
    "audit_timestamp_seconds": "When the audit last ran.",
    "healthy": "1 unless a finding fails.",
    "gateway_up": "1 if the gateway runs and is not frozen.",
    "stopped": "1 from `hermes-host stop` until `start`.",
    "gateway_restarts": "How often in a row the monitor has restarted the gateway.",
    "platform_up": "1 if the gateway hears the platform.",
    "findings": "The findings of the monitor and of the last audit.",
    "fallback_active": "1 while a fallback answers in place of the primary.",
    "last_turn_answered": "0 if the last turn got no answer from any model.",
    "probe_ok": "1 if the last probe of the entry has passed.",
    "probe_timestamp_seconds": "When the entry was last probed.",
    "job_last_run_ok": "1 if the last run of the job, and its delivery, have worked.",
    "job_last_run_timestamp_seconds": "When the job last ran.",
    "brain_sync_timestamp_seconds": "When the brain was last synced.",
    "backup_ok": "0 if the last backup has failed, is late or did not restore.",
    "backup_timestamp_seconds": "When the last backup was taken.",
    "backup_restored_timestamp_seconds": "When a check last restored a backup.",
    "calls_total": "Calls to models.",
    "unpriced_calls_total": "Those of the calls that have no known price.",
    "tokens_total": "Tokens. Those of the input include the cached ones.",
    "cost_usd_total": "Dollars, for the calls that have a known price.",
    "spend_usd": "Dollars in the current day or month.",
    "spend_cap_usd": "The cap of hermes_spend for that period.",
}
_Sample = tuple[str, Mapping[str, object], float]


def initial() -> str:
    return _text([("check_timestamp_seconds", {}, 0)])


def write(context: MonitorContext, problems: list[Problem]) -> None:
    samples = list(_health(context, problems))
    for more in (_turns, _probes, _jobs, _backups, _usage):
        with log.ignoring(Failure, OSError, ValueError):  # a finding names the file
            samples += list(more(context))
    files.write(layout.METRICS, _text(samples, context.hosted.secrets()), 0o644)


def why_unserved() -> str | None:
    answer = web.ask("http://127.0.0.1:9100/metrics?collect[]=textfile")
    if answer.status != 200:
        return f"Nothing serves metrics on port 9100 ({answer})."
    return None if b"\nhermes_check_" in answer.body else f"node_exporter does not serve {layout.METRICS}."


def _health(context: MonitorContext, problems: list[Problem]) -> Iterator[_Sample]:
    groups = {each.group for each in problems}
    last = audits.read()
    found = [*(each.finding for each in problems), *(each for each in last.findings if each.severity == "warn")]
    yield "check_timestamp_seconds", {}, context.now
    if last.audited_at:
        yield "audit_timestamp_seconds", {}, last.audited_at
    yield "healthy", {}, not any(each.severity == "fail" for each in found)
    yield "gateway_up", {}, connection.GATEWAY not in groups
    yield "stopped", {}, bool(stopped.since())
    yield "gateway_restarts", {}, len(context.state.restarts)
    for name in context.declared.platforms:
        yield "platform_up", {"platform": name}, not groups & {name, connection.GATEWAY}
    for (name, severity), count in Counter((each.id, each.severity) for each in found).items():
        yield "findings", {"id": name, "severity": severity}, count


def _turns(context: MonitorContext) -> Iterator[_Sample]:
    yield "fallback_active", {}, bool(context.history.fallback)
    if turn := context.history.last_turn:
        yield "last_turn_answered", {}, not turn.reason


def _probes(context: MonitorContext) -> Iterator[_Sample]:
    for slot in probe.slots(context.config):
        with context.hosted.acting():
            last = probe.last_result(context.hosted, slot)
        if last and last.status != "skipped":
            labels = {"provider": slot.route.provider, "model": slot.route.model}
            yield from (("probe_ok", labels, last.status == "ok"), ("probe_timestamp_seconds", labels, last.at))


def _jobs(context: MonitorContext) -> Iterator[_Sample]:
    if synced_at := brain.last_sync(context):
        yield "brain_sync_timestamp_seconds", {}, synced_at
    with context.hosted.acting():
        jobs, declared = context.hosted.cron_jobs(), context.hosted.declared.cron()
    for job in (job for job in jobs if job.get("last_run_at") and job.get("enabled", True)):
        # A job that the agent has made goes by its id, as its name may be the first words of a chat.
        labels = {"name": job["name"] if declared and str(job.get("name")) in declared.jobs else job.get("id")}
        with context.hosted.acting():
            has_failed = job_runs.failure(context.hosted.home, job)
        yield "job_last_run_ok", labels, job.get("last_status") == "ok" and not has_failed
        yield "job_last_run_timestamp_seconds", labels, datetime.fromisoformat(str(job["last_run_at"])).timestamp()


def _backups(_: MonitorContext) -> Iterator[_Sample]:
    if backup.settings():
        yield "backup_ok", {}, not any(backup.failures())
        yield "backup_timestamp_seconds", {}, backup.read().taken_at
        yield "backup_restored_timestamp_seconds", {}, backup.read().checked_at


def _usage(context: MonitorContext) -> Iterator[_Sample]:
    for row in ledger.in_all(context.hosted):
        labels = {name: row[name] for name in ("provider", "model", "source")}
        yield from ((f"{name}_total", labels, row[name]) for name in ("calls", "unpriced_calls"))
        yield from (("tokens_total", labels | {"kind": kind}, row[f"{kind}_tokens"]) for kind in ("input", "output"))
        if row["usd"] is not None:
            yield "cost_usd_total", labels, row["usd"]
    for period in spend.periods():
        yield "spend_usd", {"period": period.name}, period.usd
        if period.cap:
            yield "spend_cap_usd", {"period": period.name}, period.cap


def _text(samples: list[_Sample], secrets: Collection[str] = ()) -> str:
    """Render the samples. Of a series that comes twice the last one counts, or the whole file would be refused."""
    series, lines = dict[str, dict[str, float]](), []
    for name, labels, value in samples:
        pairs = ",".join(f'{label}="{_escaped(redact.text(str(text), secrets))}"' for label, text in labels.items())
        series.setdefault(name, {})[pairs and f"{{{pairs}}}"] = value + 0
    for name, values in series.items():
        kind = "counter" if name.endswith("_total") else "gauge"
        lines += [f"# HELP hermes_{name} {MEANINGS[name]}", f"# TYPE hermes_{name} {kind}"]
        lines += [f"hermes_{name}{pairs} {value}" for pairs, value in values.items()]
    return "\n".join([*lines, ""])


def _escaped(text: str) -> str:
    return redact.printable(text).replace("\\", "\\\\").replace('"', '\\"')
