"""The failures of declared jobs that Hermes tells nobody of."""

from collections.abc import Iterator

from hermesctl.contract.findings import finding
from hermesctl.hermes import job_runs
from hermesctl.hermes.agent import DamagedJobs
from hermesctl.services.git import jobs as built_in
from hermesctl.services.monitor.context import MonitorContext
from hermesctl.services.monitor.state import Problem


def jobs(context: MonitorContext) -> Iterator[Problem]:
    """Yield the jobs that deliver nowhere or hand a script's error to the model. An error's text stays on the host."""
    hosted = context.hosted
    declared = cron.jobs if (cron := hosted.declared.cron()) else {}
    is_local = {name: job.fields.get("deliver") == "local" for name, job in declared.items() if not job.paused}
    watched = [name for name in is_local if is_local[name] or job_runs.has_both(declared[name].fields)]
    with hosted.acting():
        try:
            stored = {str(job.get("name")): job for job in hosted.cron_jobs()} if watched else {}
        except DamagedJobs:  # which the audit reports
            return
        failures = {
            name: job_runs.failure(hosted.home, stored[name]) or (built_in.last_failures(hosted, name) and "run")
            for name in watched
            if name in stored
        }
    for name, what in failures.items():
        if what == "script" or (what and is_local[name]):
            yield Problem(finding("cron.failed", f"The last {what} of {name} failed."), name)
