"""What the agent will do: each cron job, by the scheduler's own steps up to the call of the model."""

from collections.abc import Iterator
from pathlib import Path

from hermesctl.base.files import Data
from hermesctl.bridge import api
from hermesctl.bridge.rehearsal import forecast, job_script, prompt
from hermesctl.bridge.serve import describe
from hermesctl.contract import stored_jobs


def answer(request: Data) -> Data:
    if not request["jobs"]:
        return {"jobs": []}
    api.replace(run_inline_shell=lambda *_, **__: "")
    on = {platform.value for platform, settings in api.load_gateway_config().platforms.items() if settings.enabled}
    coming = forecast.of(request["jobs"])
    declared = request.get("declared", [])
    found = [_attempt(job, on, declared) | runs for job, runs in zip(request["jobs"], coming, strict=True)]
    return {"jobs": found, "has_faults": any(each["blocked"] or each["hindrances"] for each in found)}


def _attempt(job: Data, platforms: set[str], declared: list[str]) -> Data:
    try:
        return _rehearse(job, platforms, declared)
    except (TypeError, ValueError, AttributeError) as error:
        return {"next_run": None, "blocked": f"a field of the wrong kind ({describe(error)})", "hindrances": []}


def _rehearse(job: Data, platforms: set[str], declared: list[str]) -> Data:
    try:
        next_run = api.compute_next_run(job.get("schedule"))
    except (ValueError, TypeError, AttributeError):
        next_run = None
    hindrances = list(_delivery(job, platforms, declared))
    if job.get("workdir") and not Path(job["workdir"]).expanduser().is_dir():
        hindrances.append(f"runs without its folder, as {job['workdir']} is not there")
    blocked = None
    if not job.get("no_agent"):
        hindrances += [
            f"runs without its skill {name}: {why}" for name in stored_jobs.skills(job) if (why := _unloaded(name))
        ]
        servers = api.load_config().get("mcp_servers") or ()
        for name in job.get("enabled_toolsets") or ():
            if not (api.validate_toolset(name) or name.removeprefix("mcp-") in (*servers, "no_mcp")):
                hindrances.append(f"runs without {name}, which is no toolset")
        blocked = _why_blocked(job)
        # From 0.21.5 the scheduler has a check of its own before each run.
        preflight = api._preflight_check_skills
        hindrances += [f"is held back: {reason.partition('. ')[0]}"] if preflight and (reason := preflight(job)) else []
    title = stored_jobs.name_of(job)
    sentences = [*_script(job, title), *(f"{title} {each}." for each in hindrances)]
    return {"next_run": next_run, "blocked": blocked, "hindrances": sentences}


def _script(job: Data, title: object) -> Iterator[str]:
    if job.get("script"):
        if obstacle := job_script.start_of(job).obstacle:
            yield f"The script of {title} cannot start: {obstacle}."
    elif job.get("no_agent"):
        yield f"{title} has neither a script nor a model."


def _delivery(job: Data, platforms: set[str], declared: list[str]) -> Iterator[str]:
    targets = api._resolve_delivery_targets(job)
    for place in stored_jobs.targets(job):
        is_meant = place == "local" and (targets or job.get("name") in declared)  # it is also Hermes' default
        if not (is_meant or api._resolve_delivery_targets(job | {"deliver": place})):
            yield f"delivers to `{place}`, which reaches nobody"
    for name in sorted({each["platform"].lower() for each in targets} - platforms):
        if not name.startswith("bot-chat"):
            what = "not turned on" if api._is_known_delivery_platform(name) else "no platform"
            yield f"delivers to {name}, which is {what}"


def _unloaded(name: str) -> str | None:
    if api.resolve_bundle_command_key(name.lstrip("/")):
        return None
    return prompt.why_not_loaded(api.normalize_skill_lookup_name(name))


def _why_blocked(job: Data) -> str | None:
    if not (reason := _why_unbuilt(job)):
        return None
    places = [name for name in stored_jobs.skills(job) if _why_unbuilt(job | {"prompt": "", "skills": [name]})]
    return f"{f'its skill {places[0]}' if places else 'its prompt'}: {reason}"


def _why_unbuilt(job: Data) -> str | None:
    try:
        api._build_job_prompt(job, prerun_script=(True, "its output"))
    except api.Missing:
        raise
    except Exception as error:
        return describe(error).partition(". ")[0].removeprefix("Blocked: ").removesuffix(".")
    return None
