"""The fields of a cron job as Hermes stores it."""

from hermesctl.base.files import Data

ROUTE = ("provider", "model", "base_url")


def name_of(job: Data) -> str:
    return str(job.get("name") or job.get("id"))


def is_to_run(job: Data) -> bool:
    return bool(job.get("enabled", True)) and job.get("state") not in ("paused", "completed")


def has_a_route(job: Data) -> bool:
    """Return whether the job names a model, or a part of the way to one, of its own."""
    return any(map(job.get, ROUTE))
