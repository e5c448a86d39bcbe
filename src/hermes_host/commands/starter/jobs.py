"""The cron jobs of an old home as hermes_cron. Those that a declaration cannot say are left to `move-in`."""

import json
from collections.abc import Iterator
from pathlib import Path

from hermesctl.base import files, tree
from hermesctl.base.errors import BadInput
from hermesctl.base.files import Data
from hermesctl.contract import moving

_WITHOUT_A_SETTING = (
    *("skills", "skill", "base_url", "workdir", "context_from"),
    *("attach_to_session", "failure_deliver", "interpreter", "reasoning_effort", "monitor_script", "monitor_url"),
)


class Unfit(Exception):
    pass


def stored_in(home: Path) -> Iterator[tuple[str | None, Data]]:
    """Each job, with the name that it would have."""
    try:
        stored = json.loads(files.read_text(home / "cron/jobs.json") or "[]", strict=False)
        listed = stored.get("jobs", []) if isinstance(stored, dict) else stored
        jobs = [job for job in (listed.values() if isinstance(listed, dict) else listed) if isinstance(job, dict)]
    except (ValueError, TypeError, BadInput):
        raise Unfit("it is damaged") from None
    yield from zip(moving.job_names(jobs), jobs, strict=True)


def declared(job: Data, home: Path) -> Data:
    if used := [name for name in _WITHOUT_A_SETTING if job.get(name)]:
        raise Unfit(f"it has its own {' and '.join(used)}")
    if tree.get(job, ("repeat", "times"), None):
        raise Unfit("it runs only a number of times")
    paused = not job.get("enabled", True) or job.get("state") == "paused"
    return {
        "schedule": _schedule(job),
        **_work(job, home),
        "deliver": _target(job),
        **({"paused": True} if paused else {}),
    }


def _schedule(job: Data) -> str:
    match job.get("schedule"):
        case {"kind": "cron", "expr": str(expression)}:
            return expression
        case {"kind": "interval", "minutes": int(minutes)}:
            return f"every {minutes}m"
    raise Unfit("it runs only once")


def _own_means(job: Data) -> Data:
    found: Data = {}
    if bool(job.get("model")) != bool(job.get("provider")):
        raise Unfit(f"it has its own {'model' if job.get('model') else 'provider'}, and not both")
    if job.get("model"):
        found["model"] = {"provider": job["provider"], "model": job["model"]}
    if isinstance(listed := job.get("enabled_toolsets"), list) and listed:
        found["toolsets"] = [name for name in listed if name != "no_mcp"]
    elif listed:
        raise Unfit("its toolsets are no list")
    return found


def _work(job: Data, home: Path) -> Data:
    if not job.get("script"):
        return {"prompt": job.get("prompt"), **_own_means(job)}
    if not job.get("no_agent"):
        raise Unfit("it has both a script and a prompt")
    path = home / "scripts" / str(job["script"])
    if ".." in path.parts or not path.is_relative_to(home / "scripts") or not path.is_file():
        raise Unfit("its script is not in the folder scripts")
    text = files.read_any_text(path)
    # Hermes goes by the file's ending, and hermes_cron by the first line.
    is_python = path.suffix not in (".sh", ".bash")
    says_python = text.startswith("#!") and "python" in text.partition("\n")[0]
    return {
        "script": text if is_python == says_python else f"#!/usr/bin/env {'python3' if is_python else 'bash'}\n{text}"
    }


def _target(job: Data) -> str:
    target = str(job.get("deliver") or "local")
    if target == "origin" and isinstance(origin := job.get("origin"), dict):
        target = ":".join(str(origin[key]) for key in ("platform", "chat_id", "thread_id") if origin.get(key))
    if target in ("local", "origin"):
        raise Unfit("it delivers to no chat")
    return target
