"""Declared cron jobs, by name. Their run history, and the agent's own jobs, are left alone."""

from hermesctl import agent, bridge, files
from hermesctl.agent import Agent
from hermesctl.errors import Failure
from hermesctl.files import Data
from hermesctl.steps import Run


def reconcile(desired: Data, run: Run) -> None:
    hosted = agent.hosted()
    with hosted.acting() if run.check else hosted.editing():
        reconcile_jobs(hosted, desired, run)
    run.record("cron", desired)


def reconcile_jobs(hosted: Agent, desired: Data, run: Run) -> None:
    ledger_file = hosted.state_dir / "cron.json"
    ledger: Data = {"jobs": [], "scripts": []} | files.read_record(ledger_file)
    declared = {"jobs": sorted(desired["jobs"]), "scripts": sorted(desired["scripts"])}
    if not run.check:  # it grows before the changes and shrinks after them, so that a kill forgets nothing
        files.write_record(ledger_file, {kind: sorted({*ledger[kind], *declared[kind]}) for kind in declared})
    for name, text in desired["scripts"].items():
        path = hosted.home / "scripts" / name
        if (old := files.read_text(path)) != text and run.change(str(path), old, text):
            files.write(path, text, 0o600)

    wanted = dict.fromkeys(ledger["jobs"]) | desired["jobs"]
    differing = _differing(hosted, wanted)
    for name, job in differing.items():
        run.change(f"{'set' if job else 'remove'} the cron job {name}")
    if differing and not run.check:
        bridge.call(hosted, "cron", {"jobs": differing})
        if still := _differing(hosted, wanted):
            raise Failure(f"Hermes did not store these cron jobs as declared: {', '.join(still)}.")

    for name in set(ledger["scripts"]) - set(declared["scripts"]):
        if (path := hosted.home / "scripts" / name).exists() and run.change(f"remove {path}"):
            path.unlink()
    if not run.check:
        files.write_record(ledger_file, declared)


def _differing(hosted: Agent, wanted: Data) -> Data:
    stored = hosted.cron_jobs()

    def agrees(name: str, job: Data | None) -> bool:
        found = [each for each in stored if each.get("name") == name]
        if job is None or len(found) != 1:
            return job is None and not found
        return (
            all((found[0].get(key) or None) == (value or None) for key, value in job["fields"].items())
            and found[0].get("schedule", {}).get("display") == job["schedule"]
            and not (found[0].get("repeat") or {}).get("times")
            and (found[0].get("state") == "paused" or not found[0].get("enabled", True)) == job["paused"]
        )

    return {name: job for name, job in wanted.items() if not agrees(name, job)}
