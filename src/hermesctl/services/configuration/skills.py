"""Declared skills. They are root's, and stay out of the agent's own repository."""

from hermesctl.base.run import Loaded, Run
from hermesctl.contract import layout
from hermesctl.services.store import builds


def reconcile(declared: dict[str, str], run: Run) -> None:
    before = len(run.changes)
    for name, text in declared.items():
        run.file(layout.SKILLS / name / "SKILL.md", text)
    builds.prune(layout.SKILLS, [layout.SKILLS / name for name in declared], run)
    if run.changes[before:]:
        run.reloads.append(Loaded.SKILLS)
