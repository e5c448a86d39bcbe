"""The cron jobs of an old home as hermes_cron. Those that a declaration cannot say are left to `move-in`."""

import json
from pathlib import Path

from hermes_host.commands.init import rights, skills, tools
from hermes_host.commands.init.conversion import Conversion
from hermes_host.declaration.problems import errors
from hermes_host.declaration.work import LOCAL
from hermesctl.base import files, tree, yamlfile
from hermesctl.base.errors import BadInput, Failure
from hermesctl.base.files import Data
from hermesctl.contract import access_variables, moving, providers, shebang, stored_jobs
from hermesctl.contract.platforms import API, PLATFORMS

_WITHOUT_A_SETTING = (
    *("attach_to_session", "failure_deliver", "interpreter", "reasoning_effort"),
    *("monitor_script", "monitor_url"),
)


class Unfit(Exception):
    pass


def take(new: Conversion, *, with_skills: bool = False) -> None:
    """Declare the jobs and, `with_skills`, the skills that they name."""
    try:
        jobs = _stored_in(new.path.parent)
    except Unfit as why:
        new.dropped.append(f"cron/jobs.json: {why}")
        return
    named = list(zip(moving.job_names(jobs), jobs, strict=True))
    names = {str(job.get("id")): name for name, job in named if name} | {"self": "self"}
    entries: dict[str, Data] = {}
    for name, job in named:
        try:
            entries[str(name)] = _entry(new, name, job, names, with_skills=with_skills)
        except Unfit as why:
            new.for_move_in.append(f"the job {stored_jobs.name_of(job)}, as {why}")
    titles = {name: stored_jobs.name_of(job) for name, job in named}
    while refused := _refused(new, entries):  # without one job, another may lack the output that it takes
        for name, cause in refused.items():
            new.for_move_in.append(f"the job {titles[name]}, as {cause}")
            del entries[name]
    if entries:
        new.settings["hermes_cron"] = entries
    new.renamed += [f"the job {titles[name]} to {name}" for name in entries if name != titles[name]]
    new.skills = {
        name: held
        for name, held in new.skills.items()
        if any(name in job.get("skills", ()) for job in entries.values())
    }


def _refused(new: Conversion, entries: dict[str, Data]) -> dict[str, str]:
    """Return, by name, why `validate` refuses a job."""
    problems = errors(new.problems({"hermes_cron": entries})) if entries else []
    why = {each.key[:2]: f"hermes_cron refuses its {each.key[-1]}: {each.first_sentence}" for each in problems[::-1]}
    if found := {name: why["hermes_cron", name] for name in entries if ("hermes_cron", name) in why}:
        return found
    if not why or len(entries) == 1:
        return dict(zip(entries, why.values(), strict=False))
    # The problem names no job, as with a secret that one of them needs.
    alone = (_refused(new, {name: entry | {"context_from": []}}) for name, entry in entries.items())
    return next(filter(None, alone), dict.fromkeys(entries, next(iter(why.values()))))


def _entry(new: Conversion, name: str | None, job: Data, names: dict[str, str], *, with_skills: bool) -> Data:
    if not name:
        raise Unfit("it has no name of its own")
    entry = {"schedule": _schedule(job)}
    if used := [field for field in _WITHOUT_A_SETTING if job.get(field)]:
        raise Unfit(f"it has its own {' and '.join(used)}")
    if tree.get(job, ("repeat", "times"), None):
        raise Unfit("it runs only a number of times")
    parts: Data = {"script": job.get("script") and _script(job, new.path.parent)}
    if not (job.get("script") and job.get("no_agent")):
        parts |= _for_the_model(new, job, names)
    parts |= {"workdir": job.get("workdir"), "deliver": _targets(new, job), "paused": not stored_jobs.is_to_run(job)}
    entry |= {key: value for key, value in parts.items() if value or (key, value) == ("toolsets", [])}
    if any(new.secrets.are_in(text) for text in (str(job.get("name")), *(text for _, text in tree.strings(entry)))):
        raise Unfit("it may hold a secret")
    if with_skills and parts.get("skills"):
        try:
            return entry | {"skills": [skills.take(new, each) for each in parts["skills"]]}
        except Failure as why:
            raise Unfit(str(why)) from None
    return entry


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


def _for_the_model(new: Conversion, job: Data, names: dict[str, str]) -> Data:
    if not isinstance(job.get("skills") or "", list | str) or not isinstance(job.get("skill") or "", list | str):
        raise Unfit("its skills are no list")
    found = {"prompt": job.get("prompt"), "skills": stored_jobs.skills(job), "model": _model(new, job)}
    if not (found["prompt"] or found["skills"]):
        raise Unfit("it calls a model with neither a prompt nor a skill")
    if isinstance(listed := job.get("enabled_toolsets"), list) and listed:
        built_in, servers = tools.parts(new, list(map(str, listed)), of_a_job=True)
        found["toolsets"] = list(dict.fromkeys([*built_in, *servers]))
    elif listed:
        raise Unfit("its toolsets are no list")
    if not names.keys() >= set(stored_jobs.sources(job)):
        raise Unfit("it takes the output of a job that is not among these")
    return found | {"context_from": [names[each] for each in stored_jobs.sources(job)]}


def _model(new: Conversion, job: Data) -> Data | None:
    """Return the job's own model. Hermes takes the half that the job leaves out from the primary."""
    if not stored_jobs.has_a_route(job):
        return None
    chain, provider = new.setting("hermes_models"), job.get("provider")
    if address := str(job.get("base_url") or "").rstrip("/"):
        there = [each["provider"] for each in chain if str(each.get("base_url")).rstrip("/") == address]
        there += [name for host, name in providers.HOSTS.items() if f"//{host}/" in f"{address}/"]
        if not there:
            raise Unfit("its base_url is that of no model in hermes_models")
        provider = provider if provider in there else there[0]
    if (built_in := providers.BUILT_IN.get(str(provider))) and built_in.keys:
        new.secrets.need(next(filter(new.old.variables.get, built_in.keys), built_in.keys[0]))
    return {"provider": provider or chain[0]["provider"], "model": job.get("model") or chain[0]["model"]}


def _script(job: Data, home: Path) -> str:
    path = home / "scripts" / str(job["script"]).rpartition("/.hermes/scripts/")[2]
    if ".." in path.parts or not path.is_relative_to(home / "scripts") or len(path.name) > 200 or not path.is_file():
        raise Unfit("its script is not in the folder scripts")
    if path.parent != home / "scripts":
        raise Unfit("its script runs in a subfolder, whose other files it may need")
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise Unfit("its script is not UTF-8 text, which an inventory is") from None
    # Hermes goes by the file's ending, and hermes_cron by the first line. The script keeps the interpreter that it had.
    program = "bash" if path.suffix in (".sh", ".bash") else "python3"
    says_so = shebang.is_plain(shebang.named(text) or ["/bin/bash"], program)
    return text if says_so else f"#!/usr/bin/env {program}\n{text}"


def _targets(new: Conversion, job: Data) -> str:
    """Return where the job delivers, without Hermes' words `origin` and `all`."""
    if not isinstance(job.get("deliver") or "", list | str):
        raise Unfit("its targets are no list")
    chats, origin = new.setting("hermes_chat") or {}, tree.section(job, "origin")
    homes = [name for name, chat in chats.items() if isinstance(chat, dict) and chat.get("home_channel")]
    made_in = ":".join(str(origin[key]) for key in ("platform", "chat_id", "thread_id") if origin.get(key))
    meanings = {"origin": [made_in] if made_in else homes[:1], "all": homes, LOCAL: [], "": []}
    if made_in and new.old.is_earlier:  # to which a platform's name means the chat in which the job was made
        meanings = {str(origin.get("platform")): [made_in]} | meanings
    targets = []
    for target in (each for word in stored_jobs.targets(job) for each in meanings.get(word.lower(), [word])):
        platform = target.partition(":")[0].lower()
        is_known = platform in {*PLATFORMS, *access_variables.SWITCHES} - {API}
        if platform in (*chats, "bot-chat") or (is_known and rights.is_served(new.old, platform)):
            targets.append(platform + target[len(platform) :])
        else:
            new.changed.append(
                f"the job {stored_jobs.name_of(job)} does not deliver to {platform}, which is no chat here"
            )
    return ",".join(dict.fromkeys(targets)) or LOCAL
