"""The fields of a cron job as Hermes stores it."""

from hermesctl.base.files import Data

ROUTE = ("provider", "model", "base_url")


def name_of(job: Data) -> str:
    return str(job.get("name") or job.get("id"))


def is_to_run(job: Data) -> bool:
    return bool(job.get("enabled", True)) and job.get("state") not in ("paused", "completed")


def sources(job: Data) -> list[str]:
    """Return the ids of the jobs whose output this one takes."""
    listed = job.get("context_from") or []
    return list(map(str, listed if isinstance(listed, list) else [listed]))


def skills(job: Data) -> list[str]:
    listed = job["skills"] if job.get("skills") is not None else job.get("skill") or []
    return [str(name).strip() for name in ([listed] if isinstance(listed, str) else listed)]


def targets(job: Data) -> list[str]:
    written = job.get("deliver") or "local"
    return [str(each).strip() for each in (written if isinstance(written, list) else written.split(","))]


def has_a_route(job: Data) -> bool:
    """Return whether the job names a model, or a part of the way to one, of its own."""
    return any(map(job.get, ROUTE))
