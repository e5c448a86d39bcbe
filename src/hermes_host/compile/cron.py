"""Cron jobs, in the terms of Hermes' job store."""

import re

from hermes_host.compile import models, toolsets
from hermes_host.compile.draft import Draft
from hermes_host.declaration import pins
from hermes_host.declaration.model import Declaration
from hermes_host.declaration.problems import Key, closest, suggest
from hermes_host.declaration.schedule import runs_per_month
from hermes_host.declaration.work import LOCAL, CronJob
from hermesctl.base.files import Data
from hermesctl.contract import layout, shebang
from hermesctl.contract.desired import PULL_JOB, SYNC_JOB, Cron, Job, Plugin
from hermesctl.contract.platforms import ONLY_AS_DECLARED, PLATFORMS

# Empty unless declared, so that the job follows the chain and its platform's tools, whatever the agent set on it.
_UNSET = ("model", "provider", "base_url", "model_snapshot", "provider_snapshot", "enabled_toolsets", "workdir")
_METERED = (
    "web_search",
    "web_extract",
    "x_search",
    "browser_vision",
    "vision_analyze",
    "image_generate",
    "delegate_task",
)
_NUMERIC = r"-?\d+(:-?\d+)?"  # a chat, and perhaps a thread in it
_TOOLSETS = {"web": "web_search", "search": "web_search", "extract": "web_extract", "vision": "vision_analyze"}


def add(draft: Draft, plugins: dict[str, Plugin]) -> tuple[Cron, dict[str, Data]]:
    """Return the jobs, and the models of those that have their own."""
    declaration = draft.declaration
    jobs: dict[str, tuple[Key, CronJob]] = {
        name: (("hermes_cron", name), job) for name, job in declaration.cron.items()
    }
    for name in jobs.keys() & {SYNC_JOB, PULL_JOB}:
        draft.refuse(("hermes_cron", name), "is the name of a built-in job. Choose another.")
    if declaration.brain:
        jobs[SYNC_JOB] = ("hermes_brain",), _built_in(SYNC_JOB, declaration.brain.schedule)
    if declaration.repos:
        jobs[PULL_JOB] = ("hermes_repos",), _built_in(PULL_JOB, "every 60m")

    scripts: dict[str, str] = {}
    compiled, own_models = {}, {}
    for name, (key, job) in jobs.items():
        if not (job.script or job.calls_a_model):
            draft.refuse(key, "needs a script, a prompt, or both.")
        for skill in (skill for skill in job.skills if skill not in declaration.skills):
            if near := closest(skill, declaration.skills, cutoff=0.9):
                draft.refuse((*key, "skills"), f"{skill} is not declared. Did you mean {near}?")
            elif not (declaration.brain or skill in draft.skills):
                _check_undeclared_skill(draft, (*key, "skills"), skill)
        for skill in set(job.skills).intersection(draft.configured_list("skills", "disabled")):
            draft.refuse((*key, "skills"), f"{skill} is turned off in hermes_config.skills.disabled. Remove it there.")
        scripts |= (own_scripts := _scripts(draft, key, name, job))
        script = next(iter(own_scripts), None)
        fields = {"prompt": job.prompt or "", "script": script, "no_agent": not job.calls_a_model, "skills": job.skills}
        fields |= {"deliver": _targets(draft, key, job.deliver), **dict.fromkeys(_UNSET)}
        if job.workdir:
            fields["workdir"] = re.sub("^~", str(layout.HOME), job.workdir)
        if job.context_from:
            fields["context_from"] = _sources(draft, key, name, job)
        if job.toolsets is not None:
            fields["enabled_toolsets"] = toolsets.of_a_job(draft, (*key, "toolsets"), job.toolsets, plugins)
        if job.model:
            own_models[name] = models.of_a_job(draft, (*key, "model"), job.model).as_entry()
            fields |= own_models[name]
        compiled[name] = Job(schedule=job.schedule, paused=job.paused, fields=fields, caps=job.caps)
    _check_budget(draft)
    return Cron(jobs=compiled, scripts=scripts, timezone=declaration.timezone or ""), own_models


def _check_undeclared_skill(draft: Draft, key: Key, skill: str) -> None:
    """Warn of an undeclared skill, or refuse it if no release, plugin or further folder can bring it."""
    declaration = draft.declaration
    elsewhere = declaration.plugins or draft.configured("skills", "external_dirs")
    message = f"{skill} is not declared, and there is no brain to hold it. Add it to hermes_skills"
    if declaration.release == pins.PYPI_RELEASE and not elsewhere:
        draft.refuse(key, f"{message}.", for_lack_of="hermes_skills")
    else:
        draft.warn(key, f"{message}, unless it comes with Hermes or a plugin.", for_lack_of="hermes_skills")


def monthly_use(declaration: Declaration) -> Data:
    """Return each running prompt job's runs, and its most calls of each capped tool, in the busiest month."""
    use = {}
    for name, job in declaration.cron.items():
        if job.calls_a_model and not job.paused:
            runs = runs_per_month(job.schedule)
            use[name] = {"runs": runs, "calls": {tool: runs * cap for tool, cap in job.caps.items()}}
    return use


def _check_budget(draft: Draft) -> None:
    use = monthly_use(draft.declaration)
    limited = [("hermes_cron", name, "caps", tool) for name, job in draft.declaration.cron.items() for tool in job.caps]
    for key in (*limited, *(("hermes_budget", tool) for tool in draft.declaration.budget)):
        if key[-1] not in _METERED and (near := closest(key[-1], _METERED, cutoff=0.85) or _TOOLSETS.get(key[-1])):
            draft.refuse(key, f"is no tool, so nothing would be capped. Did you mean {near}?")
    for tool, budget in draft.declaration.budget.items():
        for name in (name for name, each in use.items() if tool not in each["calls"]):
            draft.refuse(("hermes_cron", name), f"has no cap on {tool}, so hermes_budget cannot hold. Add one to caps.")
        if (total := sum(each["calls"].get(tool, 0) for each in use.values())) > budget:
            message = f"is {budget}, but the jobs can make {total} calls in a month. Lower their caps or their runs."
            draft.refuse(("hermes_budget", tool), message)


def _built_in(name: str, schedule: str) -> CronJob:
    return CronJob(schedule=schedule, script=f"exec {layout.PROGRAM} run-job {name}\n")


def _scripts(draft: Draft, key: Key, name: str, job: CronJob) -> dict[str, str]:
    """Return a job's files, first the one that Hermes runs. Hermes gives a .sh to bash, and ignores the first line."""
    if not job.script:
        return {}
    given = {"caps": job.caps, "toolsets": job.toolsets is not None, "model": job.model}
    given |= {"context_from": job.context_from}
    if job.workdir and not job.calls_a_model and draft.declaration.release == pins.PYPI_RELEASE:
        message = f"is passed over for a script by Hermes {pins.PYPI_RELEASE}. Begin the script with `cd` instead."
        draft.refuse((*key, "workdir"), message)
    for setting in () if job.calls_a_model else filter(given.get, given):
        are, them = ("are", "them") if setting.endswith("s") else ("is", "it")
        draft.refuse((*key, setting), f"{are} for a prompt, and a script calls no model. Remove {them}, or add one.")
    words = shebang.named(job.script)
    if words is None or shebang.is_plain(words, "bash"):
        return {f"declared-{name}.sh": job.script}
    program = next(iter(shebang.command(words)), "-")
    if not re.fullmatch(r"/.*|\w[^/]*", program):
        message = "names no interpreter in its first line. Give a full path, or write it like #!/usr/bin/env python3"
        draft.refuse((*key, "script"), message)
    ending = "py" if re.search(r"python|\buv\b", " ".join(words)) else "script"
    return {f"declared-{name}.sh": shebang.launcher(words, ending), f"declared-{name}.{ending}": job.script}


def _sources(draft: Draft, key: Key, name: str, job: CronJob) -> list[str]:
    """Return the jobs whose output this one takes, by name. Only the host knows the ids that Hermes wants."""
    known = draft.declaration.cron
    sources = [name if each == "self" and each not in known else each for each in job.context_from]
    for source in (each for each in sources if each not in known):
        draft.refuse((*key, "context_from"), f"{source} is no job of hermes_cron. {suggest(source, known)}")
    return sources


def _targets(draft: Draft, key: Key, deliver: list[str] | None) -> str:
    platforms, homes = draft.declaration.chat.platforms(), draft.declaration.chat.home_channels()
    targets = list(dict.fromkeys(deliver or [next(iter(homes), LOCAL)]))
    if targets == [LOCAL] and not (homes or draft.declaration.alerts.notify):
        message = "its failures would reach nobody. Add hermes_alerts.notify, or a home_channel in hermes_chat."
        (draft.warn if deliver else draft.refuse)(key, message, for_lack_of="hermes_chat")
    for name, _, chat in (each.partition(":") for each in targets if each != LOCAL):
        if name not in platforms or not (chat or name in homes):
            message = f"{name} would reach nobody. Name a platform in hermes_chat that has a home_channel, or local."
            draft.refuse((*key, "deliver"), message, for_lack_of="hermes_chat")
        elif chat and not re.fullmatch(_NUMERIC if name in ONLY_AS_DECLARED else PLATFORMS[name].channel.pattern, chat):
            advice = PLATFORMS[name].channel.advice
            draft.refuse((*key, "deliver"), f"must be a platform, or PLATFORM:CHAT_ID. The id {advice}")
    return ",".join(each for each in targets if each != LOCAL) or LOCAL
