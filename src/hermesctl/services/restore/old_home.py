"""Laying what was carried from another machine over a copy of this home. The caller acts as the agent."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from hermesctl import bridge
from hermesctl.base import files, redact
from hermesctl.base.files import Data
from hermesctl.base.run import Run
from hermesctl.contract import moving
from hermesctl.contract.desired import PULL_JOB, SYNC_JOB, Config, Cron
from hermesctl.contract.findings import some
from hermesctl.hermes.agent import Agent
from hermesctl.services.backup import contents
from hermesctl.services.configuration import skills
from hermesctl.services.git import bundled, linking


def lay_over(hosted: Agent, old: Path) -> Iterator[str]:
    """Move the old files in, and yield notes. None is written in place, as the copy shares the live home's."""
    yield from _merge_the_jobs(hosted, old)
    _drop_hermes_own_skills(hosted, old / "skills")
    config = hosted.declared.config()
    skills.set_aside(old, [*config.skills, *config.skill_folders] if config else [], run := Run())
    if run.changes:
        yield "The old home's copies of the skills in hermes_skills are kept in replaced-skills."
    soul = (hosted.home / "SOUL.md").resolve()
    own_soul, replaced = files.read_any_text(soul), []
    for source in sorted(path for path in old.rglob("*") if path.is_file()):
        name = source.relative_to(old)
        target = (hosted.home / name).resolve()
        is_knowledge = name.parts[0] in ("memories", "skills", "SOUL.md")
        if is_knowledge and target.is_file() and target.read_bytes() not in (b"", source.read_bytes()):
            replaced.append(str(name))
        if contents.is_database(source):
            for side in contents.SIDE_FILES:
                Path(f"{target}{side}").unlink(missing_ok=True)
        target.parent.mkdir(parents=True, exist_ok=True)
        source.chmod(source.stat().st_mode & 0o700 | 0o600)
        source.replace(target)
    shutil.rmtree(old)
    if own_soul and "SOUL.md" in replaced and linking.seed(hosted).get("has_default_soul"):  # nobody wrote that one
        files.write(soul, own_soul)
        replaced.remove("SOUL.md")
    if replaced:
        yield redact.printable(f"The old home's files have taken the place of this host's {some(replaced)}.")


def _merge_the_jobs(hosted: Agent, old: Path) -> Iterator[str]:
    declared, own = hosted.declared.required(Cron).jobs, {job.get("id"): job for job in hosted.cron_jobs()}
    jobs, now_declared, carried = replace(hosted, home=old).cron_jobs(), [], []
    for job, name in zip(jobs, moving.job_names(jobs), strict=True):
        twin = declared.get(name or "") if name not in (SYNC_JOB, PULL_JOB) else None
        if twin and (_gist(twin.fields) == _gist(job) or (twin.fields["script"] and job.get("no_agent"))):
            now_declared.append(name)
            continue
        if job.get("name") in declared:  # a converge would delete the namesake of a declared job
            job["name"] += " (moved in)"
        if twin:  # it may be the same job, reworded
            job |= {"enabled": False, "state": "paused"}
            yield redact.printable(f"The job {job['name']} is paused, as hermes_cron has another one named {name}.")
        own[job.get("id")] = job
        carried.append(job)
    yield from _keep_from_other_servers(hosted, carried)
    files.write_json(old / "cron/jobs.json", {"jobs": list(own.values())})
    if now_declared:
        yield f"These jobs are in hermes_cron now, so their old copies stay behind: {some(now_declared, 30)}."


def _gist(job: Data) -> list[str]:
    """Return the words of a job's prompt, but for the paths into skills, which an import rewrites."""
    return [word for word in str(job.get("prompt") or "").split() if "/skills/" not in word]


def _keep_from_other_servers(hosted: Agent, jobs: list[Data]) -> Iterator[str]:
    # Hermes gives a job every MCP server once none of those that it names exists.
    limited = [job for job in jobs if job.get("enabled_toolsets") and isinstance(job["enabled_toolsets"], list)]
    if not limited:
        return
    toolsets = set(bridge.call(hosted, "known_keys", {})["toolsets"])
    servers = hosted.declared.required(Config).home.get("mcp_servers") or {}
    here = {"no_mcp", *(name for name, server in servers.items() if server.get("enabled", True))}
    for job in limited:
        if (others := set(map(str, job["enabled_toolsets"])) - toolsets) and not others & here:
            job["enabled_toolsets"].append("no_mcp")
            yield redact.printable(
                f"The job {job.get('name')} gets no MCP server, as this host lacks {some(sorted(others))}."
            )


def _drop_hermes_own_skills(hosted: Agent, skills: Path) -> None:
    """Drop the old home's bundled skills. One that was edited is the owner's, and replaces its namesake."""
    for path in bundled.untouched(skills, bundled.digests(skills)):
        shutil.rmtree(path, ignore_errors=True)
    (skills / ".bundled_manifest").unlink(missing_ok=True)
    here = (hosted.home / "skills").resolve()
    for path in bundled.descriptions(skills):
        if os.path.lexists(here / path.relative_to(skills)) or not any(path.parent.rglob("SKILL.md")):
            path.unlink()
    paths = [here / path.relative_to(skills) for path in skills.rglob("SKILL.md")]
    bundled.give_way(bundled.untouched(here, bundled.digests(here)), paths, bundled.names_of_others(skills, ()))
