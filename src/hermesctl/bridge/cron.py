"""Changes to Hermes' own job store, under its own lock. Its CLI exits 0 whatever happens."""

from importlib import import_module
from typing import NoReturn

from hermesctl.base.files import Data
from hermesctl.bridge import credentials
from hermesctl.bridge.serve import internal


def answer(request: Data) -> Data:
    def refuse() -> NoReturn:
        raise PermissionError("a login's refresh is left to the gateway")

    credentials.leave_alone(refuse)
    # With a snapshot of the model, Hermes would skip the job after the next switch.
    import_module("cron.jobs")._compute_provider_model_snapshots = lambda *_, **__: (None, None)  # type: ignore[attr-defined]
    with internal("_jobs_lock", "cron.jobs")():
        if removed := request.get("put_back"):
            internal("save_jobs", "cron.jobs")([*internal("load_jobs", "cron.jobs")(), *removed])
        for name, wanted in request["jobs"].items():
            try:
                _reconcile(name, wanted)
            except ValueError as error:
                return {"failure": f"hermes_cron.{name}: Hermes refuses it: {error}"}
    return {}


def _reconcile(name: str, wanted: Data | None) -> None:
    found = [job for job in internal("list_jobs", "cron.jobs")(include_disabled=True) if job.get("name") == name]
    for extra in found[1:] if wanted else found:
        internal("remove_job", "cron.jobs")(extra["id"])
    if wanted is None:
        return
    fields, schedule = wanted["fields"], internal("parse_schedule", "cron.jobs")(wanted["schedule"])
    if not found:
        at_creation = {key: fields[key] for key in ("prompt", "script", "no_agent", "deliver")}
        found = [internal("create_job", "cron.jobs")(name=name, schedule=wanted["schedule"], **at_creation)]
    job = found[0]
    changes = fields | {"skill": None, "repeat": (job.get("repeat") or {}) | {"times": None}}
    if job["schedule"] != schedule:  # setting it also moves the next run
        changes["schedule"] = schedule
    internal("update_job", "cron.jobs")(job["id"], changes)
    if wanted["paused"]:
        internal("pause_job", "cron.jobs")(job["id"])
    elif job.get("state") == "paused" or not job.get("enabled", True):
        internal("resume_job", "cron.jobs")(job["id"])
