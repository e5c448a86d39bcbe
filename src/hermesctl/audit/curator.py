"""Skills that something needs, and that Hermes' curator will archive or has archived."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from hermesctl.audit.context import AuditContext
from hermesctl.contract.findings import Finding, finding, some
from hermesctl.hermes import skill_needs
from hermesctl.hermes.skill_needs import User
from hermesctl.services.git import bundled


def needed_skills(context: AuditContext) -> Iterator[Finding]:
    going, loading = context.rehearsed("curator"), context.rehearsed("effective.skills")
    folders = {name: Path(each["folder"]) for name, each in loading.items() if "folder" in each}
    in_use = {*loading, *(folder.name for folder in folders.values())}
    gone = [name for name in skill_needs.archived(context.home) if name not in in_use]
    if not (going or gone):
        return
    its_own, records = bundled.names(context.home / "skills"), skill_needs.records(context.home)
    users = list(skill_needs.of_the_home(context.home, context.merged, context.jobs))
    for name in folders.keys() - its_own - going.keys():
        users += skill_needs.of_skill(name, folders[name])
    for name, forecast in going.items():
        aliases = {name, folders[name].name if name in folders else name}
        needing = [user for user in (*users, *_listing(context, name, by_path=True)) if any(map(user.needs, aliases))]
        # To load a skill counts as a use, and to run its script does not.
        needing = [user for user in needing if not (user.is_prose and forecast["is_in_use"])]
        if needing and not records.get(name, {}).get("pinned"):  # a reused rehearsal knows of no later pin
            message = f"From {forecast['day']}, Hermes' curator will archive the skill {name}, which {_who(needing)}."
            yield finding("skill.expiring", message, _how_to_keep(name, is_bundled=name in its_own), about=name)
    for name in gone:
        if needing := [user for user in (*users, *_listing(context, name)) if user.needs(name)]:
            stops_a_job = any(context.is_declared_job({"name": each.job}) for each in needing if not each.is_prose)
            message = f"Hermes' curator has archived the skill {name}, which {_who(needing)}."
            fix = _how_to_restore(context.home, name, needing, is_bundled=name in its_own)
            yield finding("skill.archived", message, fix, about=name, fails=stops_a_job)


def _listing(context: AuditContext, skill: str, *, by_path: bool = False) -> Iterator[User]:
    """Yield the jobs that list this skill. The curator spares one that is listed by its name."""
    for job in context.jobs:
        listed = job.get("skills") or job.get("skill")
        for entry in map(str, listed if isinstance(listed, list) else [listed]):
            if Path(entry).name == skill and not (by_path and entry == skill):
                yield User(f"the cron job {job.get('name')}", f"skills/{entry}", job=job.get("name"))


def _who(users: list[User]) -> str:
    titles = {user.title for user in users}
    return f"{some(titles)} {'needs' if len(titles) == 1 else 'need'}"


def _how_to_keep(name: str, *, is_bundled: bool) -> str:
    if is_bundled:
        return "A skill that comes with Hermes cannot be pinned. Set curator.prune_builtins to false."
    return f"As the agent, run: hermes curator pin {shlex.quote(name)}"


def _how_to_restore(home: Path, name: str, users: list[User], *, is_bundled: bool) -> str:
    steps = [f"hermes curator {verb} {shlex.quote(name)}" for verb in ("restore", *([] if is_bundled else ["pin"]))]
    # Hermes restores a skill to the top of its folder, where a path through the category does not lead.
    if found := re.search(rf"skills/((?:\w[\w.-]*/)+){re.escape(name)}\b", "\n".join(user.text for user in users)):
        category = str(home / "skills" / found[1])
        steps += [shlex.join(["mkdir", "-p", category]), shlex.join(["mv", str(home / "skills" / name), category])]
    return f"As the agent, run: {' && '.join(steps)}"
