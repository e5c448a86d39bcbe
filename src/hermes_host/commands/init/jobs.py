"""The cron jobs of an old home as hermes_cron. Those that a declaration cannot say are left to `move-in`."""

import json
from pathlib import Path

from hermes_host.commands.init import tools
from hermes_host.commands.init.conversion import Conversion
from hermes_host.declaration.problems import errors
from hermesctl.base import files, tree, yamlfile
from hermesctl.base.errors import BadInput
from hermesctl.base.files import Data
from hermesctl.contract import moving, shebang

_WITHOUT_A_SETTING = (
    *("skills", "skill", "base_url", "workdir", "context_from"),
    *("attach_to_session", "failure_deliver", "interpreter", "reasoning_effort", "monitor_script", "monitor_url"),
)


class Unfit(Exception):
    pass


def take(new: Conversion) -> None:
    try:
        jobs = _stored_in(new.path.parent)
    except Unfit as why:
        new.dropped.append(f"cron/jobs.json: {why}")
        return
    for name, job in zip(moving.job_names(jobs), jobs, strict=True):
        try:
            _take_one(new, name, job)
        except Unfit as why:
            new.for_move_in.append(f"the job {job.get('name') or job.get('id')}, as {why}")


def _take_one(new: Conversion, name: str | None, job: Data) -> None:
    if any(letter.isalnum() and not letter.isascii() for letter in str(job.get("name"))):
        raise Unfit("a name in hermes_cron can have only the letters A to Z")
    if not name:
        raise Unfit("it has no name of its own")
    entry = _declared(job, new.path.parent)
    if "toolsets" in entry:
        built_in, servers = tools.parts(new, entry["toolsets"], of_a_job=True)
        entry["toolsets"] = list(dict.fromkeys([*built_in, *servers]))
    if any(new.secrets.are_in(text) for text in (str(job["name"]), *(text for _, text in tree.strings(entry)))):
        raise Unfit("it may hold a secret")
    if problems := errors(new.problems({"hermes_cron": {name: entry}})):
        raise Unfit(f"hermes_cron refuses its {problems[0].key[-1]}: {problems[0].first_sentence}")
    new.settings.setdefault("hermes_cron", {})[name] = entry
    new.renamed += [f"the job {job['name']} to {name}"] if name != job["name"] else []


def _stored_in(home: Path) -> list[Data]:
    try:
        stored = json.loads(files.read_text(home / "cron/jobs.json") or "[]", strict=False)
        _check_the_depth(stored, yamlfile.MAX_DEPTH)
        listed = stored.get("jobs", []) if isinstance(stored, dict) else stored
        return [job for job in (listed.values() if isinstance(listed, dict) else listed) if isinstance(job, dict)]
    except RecursionError:
        raise Unfit(f"it is nested deeper than {yamlfile.MAX_DEPTH} levels") from None
    except BadInput:
        raise Unfit("it is not UTF-8 text") from None
    except (ValueError, TypeError):
        raise Unfit("it is damaged") from None


def _check_the_depth(data: object, levels: int) -> None:
    if levels < 0:
        raise RecursionError
    for item in data.values() if isinstance(data, dict) else data if isinstance(data, list) else ():
        _check_the_depth(item, levels - 1)


def _declared(job: Data, home: Path) -> Data:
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
        case {"kind": "interval", "minutes": int() | float() as minutes} if minutes % 1 == 0:
            return f"every {int(minutes)}m"
        case {"kind": "interval"}:
            raise Unfit("its interval is no whole number of minutes")
        case {"kind": "once"}:
            raise Unfit("it runs only once")
    raise Unfit("its schedule cannot be read")


def _own_means(job: Data) -> Data:
    found: Data = {}
    if bool(job.get("model")) != bool(job.get("provider")):
        raise Unfit(f"it has its own {'model' if job.get('model') else 'provider'}, and not both")
    if job.get("model"):
        found["model"] = {"provider": job["provider"], "model": job["model"]}
    if isinstance(listed := job.get("enabled_toolsets"), list) and listed:
        found["toolsets"] = list(map(str, listed))
    elif listed:
        raise Unfit("its toolsets are no list")
    return found


def _work(job: Data, home: Path) -> Data:
    if not job.get("script"):
        return {"prompt": job.get("prompt"), **_own_means(job)}
    if not job.get("no_agent"):
        raise Unfit("it has both a script and a prompt")
    path = home / "scripts" / str(job["script"])
    if ".." in path.parts or not path.is_relative_to(home / "scripts") or len(path.name) > 200 or not path.is_file():
        raise Unfit("its script is not in the folder scripts")
    try:
        text = files.read_bytes(path).decode()
    except UnicodeDecodeError:
        raise Unfit("its script is not UTF-8 text, which an inventory is") from None
    if "\r" in text or text.startswith("\ufeff"):
        raise Unfit("its script has the line ends or the byte order mark of Windows")
    # Hermes goes by the file's ending, and hermes_cron by the first line. The script keeps the interpreter that it had.
    program = "bash" if path.suffix in (".sh", ".bash") else "python3"
    says_so = shebang.is_plain(shebang.named(text) or ["/bin/bash"], program)
    return {"script": text if says_so else f"#!/usr/bin/env {program}\n{text}"}


def _target(job: Data) -> str:
    target = str(job.get("deliver") or "local")
    if target == "origin" and isinstance(origin := job.get("origin"), dict):
        target = ":".join(str(origin[key]) for key in ("platform", "chat_id", "thread_id") if origin.get(key))
    if target in ("local", "origin"):
        raise Unfit("it delivers to no chat")
    return target
