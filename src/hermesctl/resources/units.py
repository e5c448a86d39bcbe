"""systemd units, and whether they run."""

from hermesctl.base import process
from hermesctl.base.run import Loaded, Run
from hermesctl.contract import layout, tasks
from hermesctl.hermes import applied
from hermesctl.services.gateway import unit


def apply(task: tasks.Units, run: Run) -> None:
    content = dict.fromkeys((applied.before(task) or task).content) | task.content
    for name in filter(_is_ours_to_stop, content):
        if not content[name] and (layout.UNITS / name).exists() and not run.check:
            process.output(["systemctl", "disable", name])  # first, or its end would stop a unit that requires it
            process.output(["systemctl", "stop", name])
    changed = [name for name, text in content.items() if run.file(layout.UNITS / name, text)]
    if any(name.partition(".d/")[0] == layout.UNIT for name in changed):
        run.reloads.append(Loaded.UNIT)
    if changed and not run.check:
        process.output(["systemctl", "daemon-reload"])
        for name in filter(content.get, filter(_is_ours_to_stop, changed)):
            process.output(["systemctl", "try-restart" if name in task.started else "stop", name])
    for name in filter(content.get, task.started):
        if not unit.is_on(name) and run.change(f"turn on {name}"):
            process.output(["systemctl", "enable", "--now", name])


def _is_ours_to_stop(name: str) -> bool:
    """Not a drop-in, not a template, and not the gateway, whose restart waits for running turns."""
    return "/" not in name and "@." not in name and name != layout.UNIT
