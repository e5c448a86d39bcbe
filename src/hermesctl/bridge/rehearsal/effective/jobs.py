"""Each cron job as Hermes would run it: its interpreter and folder, where it delivers, its toolsets and its runs left.

A job also has `asks_for`, with each of these for which the job itself says something else.
"""

import os
import shlex
from pathlib import Path

from hermesctl.base.files import Data
from hermesctl.bridge import api, cron
from hermesctl.bridge.rehearsal import forecast, job_script


def answer(request: Data) -> Data:
    jobs = _made_afresh(request["declared"], request["scripts"]) if request.get("declared") else request.get("jobs", {})
    return {title: _attempt(job) for title, job in jobs.items()}


def _made_afresh(declared: Data, scripts: dict[str, str]) -> Data:
    folder = Path(os.environ["HERMES_HOME"], "scripts")
    folder.mkdir(exist_ok=True)
    for name, text in scripts.items():
        (folder / name).write_text(text, encoding="utf-8")
    with forecast.scratch_store() as store:
        made = {}
        for name, wanted in declared.items():
            cron.reconcile(name, wanted)
            made[name] = store.pop() | {"workdir": wanted["fields"].get("workdir")}
    return made


def _attempt(job: Data) -> Data:
    try:
        return _as_it_runs(job)
    except (TypeError, ValueError, AttributeError):  # a field of the wrong kind, which the part `jobs` reports
        return {}


def _as_it_runs(job: Data) -> Data:
    found: Data = {"delivers_to": _targets(job), "runs_left": forecast.runs_left(job)}
    asked: Data = {"delivers_to": _targets_as_written(job)} if job.get("origin") else {}
    if job.get("script") and (start := job_script.start_of(job)).interpreter:
        found["interpreter"] = shlex.join(start.interpreter)
        asked |= {"interpreter": " ".join(start.ignored)} if start.ignored else {}
        if job.get("workdir") and start.folder:
            # The home that holds only the declaration is in another place.
            is_the_scripts = Path(start.folder) == Path(os.environ["HERMES_HOME"], "scripts") != Path(job["workdir"])
            found["folder"], asked["folder"] = "that of the scripts" if is_the_scripts else start.folder, job["workdir"]
    if (toolsets := job.get("enabled_toolsets")) and not job.get("no_agent"):
        withheld = api._resolve_cron_disabled_toolsets(api.load_config())
        found["toolsets"], asked["toolsets"] = [name for name in toolsets if name not in withheld], toolsets
    return found | {"asks_for": {key: value for key, value in asked.items() if value and value != found[key]}}


def _targets(job: Data) -> list[str]:
    parts = ("platform", "chat_id", "thread_id")
    targets = api._resolve_delivery_targets(job)
    return sorted({":".join(str(each[key]) for key in parts if each.get(key)) for each in targets})


def _targets_as_written(job: Data) -> list[str]:
    """Return where the job would deliver if a platform's bare name meant its home channel, wherever it has one."""
    written, found = job.get("deliver") or "local", set()
    for place in written if isinstance(written, list) else written.split(","):
        alone = job | {"deliver": place}
        is_bare = ":" not in place and place.strip() != "origin"
        found.update((is_bare and _targets(alone | {"origin": None})) or _targets(alone))
    return sorted(found)
