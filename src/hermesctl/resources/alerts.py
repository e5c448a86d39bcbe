"""The URLs of hermes_alerts, the packages that send to them, and the exporter of the metrics."""

import os

from hermesctl.base import files, process
from hermesctl.base.errors import Failure
from hermesctl.base.run import Run
from hermesctl.contract import layout, tasks
from hermesctl.contract.desired import HEARTBEAT
from hermesctl.hermes import agent, root_secrets
from hermesctl.services.gateway import unit
from hermesctl.services.monitor import notifiers
from hermesctl.services.monitor.outbox import Outbox
from hermesctl.services.store import apt

_TEST = "This is a test. The alerts of this Hermes agent arrive here."


def apply(task: tasks.Alerts, run: Run) -> None:
    if not task.metrics and layout.METRICS.exists() and run.change(f"remove {layout.METRICS}"):
        layout.METRICS.unlink()
    apt.ensure(task.packages_id, task.packages, run)
    if os.geteuid() == 0:  # nobody else can read them
        _keep_the_urls(run)
    if task.metrics:
        _serve_the_metrics(run)


def _keep_the_urls(run: Run) -> None:
    before, path = root_secrets.of(root_secrets.ALERTS), root_secrets.file(root_secrets.ALERTS)
    differing = sorted(name for name in before | run.secrets if before.get(name) != run.secrets.get(name))
    if differing and run.change(f"keep {'the new' if run.secrets else 'no'} URL for {', '.join(differing)}"):
        _prove(
            {name: url for name, url in run.secrets.items() if name != HEARTBEAT and url not in before.values()}, run
        )
        root_secrets.keep(root_secrets.ALERTS, run.secrets)
    run.permissions(path, 0o600)


def _prove(urls: dict[str, str], run: Run) -> None:
    """Send a test message to each URL. A service that is down is no reason for a rollback."""
    test = Outbox([_TEST] if run.may_probe else [])
    sending = {name: notifiers.through_apprise(agent.hosted(), url, test, is_new=True) for name, url in urls.items()}
    for name, left in [(name, future.result()) for name, future in sending.items()]:
        if left.has_bad_url:
            raise Failure(
                f"{name}: {left.error}.\nCorrect it. For the forms that it knows, run on the host: apprise --details"
            )
        if left.error or not test.lines:
            run.warn(f"{name} is not proved: {left.error or 'probes are turned off'}.")
        else:
            run.note(f"Proved: {name} has taken a test message.")


def _serve_the_metrics(run: Run) -> None:
    from hermesctl.services.monitor import metrics  # slow to import, and off by default

    if not layout.METRICS.exists() and run.change(f"write {layout.METRICS}"):
        files.write(layout.METRICS, metrics.initial(), 0o644)
    if not unit.is_on(layout.EXPORTER_UNIT) and run.change(f"turn on {layout.EXPORTER_UNIT}"):
        process.output(["systemctl", "enable", "--now", layout.EXPORTER_UNIT])
    if run.changes and not run.check:
        process.wait_for(lambda: not metrics.why_unserved(), 15, "node_exporter to serve the metrics on port 9100")
