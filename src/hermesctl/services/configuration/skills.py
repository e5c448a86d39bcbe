"""The declared skills. They are root's, and stay out of the agent's own repository.

Hermes prefers a skill of the same name in the agent's home, or loads neither. So that one is set aside for as long as
the name is declared, whether it came with Hermes, with the brain or from the agent.
"""

import os
import shutil
import time
from collections.abc import Collection, Iterator
from pathlib import Path

from hermesctl import bridge
from hermesctl.base.run import Level, Loaded, Run
from hermesctl.contract import layout
from hermesctl.contract.desired import Cron
from hermesctl.contract.skill_folder import MAIN, File
from hermesctl.hermes import skill_needs
from hermesctl.hermes.agent import Agent
from hermesctl.services.git import bundled
from hermesctl.services.store import builds, skill_files


def reconcile(hosted: Agent, texts: dict[str, str], run: Run, folders: Collection[str] = ()) -> None:
    names = [*texts, *folders]
    before, dropped = len(run.changes), {path.name for path in layout.SKILLS.glob("*")} - set(names)
    for name, text in texts.items():
        skill_files.install(layout.SKILLS / name, {MAIN: File(text.encode())}, run)
    if names or dropped:
        with hosted.acting() if run.check else hosted.editing():
            set_aside(hosted.home, names, run)
            for name in sorted(dropped):
                _put_back(hosted.home, name, run)
    builds.prune(layout.SKILLS, [layout.SKILLS / name for name in names], run)
    if run.changes[before:]:
        run.reloads.append(Loaded.SKILLS)


def pin_for_jobs(hosted: Agent, cron: Cron, run: Run) -> None:
    """Keep Hermes' curator from archiving the agent's skills that declared jobs need. The caller acts as the agent."""
    records = skill_needs.records(hosted.home) if cron.jobs else {}
    at_risk = [
        name
        for name, record in records.items()
        if record.get("created_by") == "agent" and not record.get("pinned") and record.get("state") != "archived"
    ]
    jobs = cron.jobs.values() if at_risk else ()
    users = [user for job in jobs for user in skill_needs.of_job(hosted.home, job.fields, cron.scripts)]
    needed = {name for name in at_risk if any(user.needs(name) for user in users)}
    # A record may outlive its skill, which Hermes then refuses to pin.
    there = sorted({name for name, _ in _namesakes(hosted.home / "skills", needed)})
    if there and run.change(f"pin the skills that declared jobs need: {', '.join(there)}", is_drift=False):
        bridge.call(hosted, "pin_skills", {"names": there})


def set_aside(home: Path, names: Collection[str], run: Run) -> None:
    now = time.strftime("%Y%m%d-%H%M%S")
    for name, folder in list(_namesakes(home / "skills", names)):
        aside = home / "replaced-skills" / name
        if run.change(f"move {folder} to {aside}, as the skill {name} is declared"):
            _move(folder, aside / now / folder.relative_to(home / "skills"))
        text = f"The declared skill {name} replaces {folder}, which is kept in {aside} while {name} is declared."
        run.note(text, level=Level.NOTICE, is_provisional=True)


def _put_back(home: Path, name: str, run: Run) -> None:
    """Put back the skill that was set aside last, unless the agent has written another since."""
    kept = max((home / "replaced-skills" / name).glob("[0-9]*/"), default=None)
    if not kept or any(_namesakes(home / "skills", [name])):
        return
    for _, folder in list(_namesakes(kept, [name])):
        place = home / "skills" / folder.relative_to(kept)
        if not os.path.lexists(place) and run.change(f"put the agent's own skill {name} back in {place}"):
            _move(folder, place)
            for parent in folder.parents:
                if parent == home or any(parent.iterdir()):
                    break
                parent.rmdir()


def _namesakes(skills: Path, names: Collection[str]) -> Iterator[tuple[str, Path]]:
    """Yield the skills with one of these names. The audit names one behind a link, and one that holds other skills."""
    for parent, folders, found in os.walk(skills) if names else ():
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        if "SKILL.md" in found and parent != str(skills) and skill_needs.text_of(path := Path(parent, "SKILL.md")):
            folders.clear()
            name = next((each for each in (bundled.name_of(path), path.parent.name) if each in names), None)
            if name and not any(path.parent.glob("*/SKILL.md")):
                yield name, path.parent


def _move(folder: Path, place: Path) -> None:
    place.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(folder, place)
