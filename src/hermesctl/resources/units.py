"""systemd units, and whether they run."""

import time

from hermesctl.base import process
from hermesctl.base.errors import Failure
from hermesctl.base.run import Loaded, Run
from hermesctl.contract import layout, tasks
from hermesctl.hermes import applied
from hermesctl.services.gateway import unit
from hermesctl.services.store import paths

_SECONDS_TO_FAIL = 1  # systemd calls a simple service started before its program has run


def apply(task: tasks.Units, run: Run) -> None:
    content = {str(path.relative_to(layout.UNITS)): text for path, text in paths.wanted(task).items()}
    started = [name for name in task.started if content[name]]
    no_longer_started = set((applied.before(task) or task).started) - set(started)
    for name in filter(_is_ours_to_stop, content):
        if not (layout.UNITS / name).exists():
            continue
        if (content[name] is None and not run.check) or (
            content[name] and name in no_longer_started and run.change(f"turn off {name}")
        ):
            process.output(["systemctl", "disable", name])  # first, or its end would stop a unit that requires it
            process.output(["systemctl", "stop", name])

    changed = [name for name, text in content.items() if run.file(layout.UNITS / name, text)]
    touched = {name.partition(".d/")[0] for name in changed}
    if layout.UNIT in touched:
        run.reloads.append(Loaded.UNIT)
    if changed and not run.check:
        process.output(["systemctl", "daemon-reload"])
        for name in filter(content.get, filter(_is_ours_to_stop, content)):
            if name in started and name in touched:
                process.output(["systemctl", "try-restart", name])
            elif name in changed:
                process.output(["systemctl", "stop", name])
    for name in unit.off(*started):
        if run.change(f"turn on {name}"):
            process.output(["systemctl", "enable", "--now", name])
            touched.add(name)
    if not run.check:
        _require_on([name for name in started if name in touched])


def _require_on(names: list[str]) -> None:
    if any(name.endswith(".service") for name in names):
        time.sleep(_SECONDS_TO_FAIL)
    for name in unit.off(*names):
        raise Failure(
            f"{name} was started, but is not active and enabled.\nA started unit needs an [Install] section and, "
            f"if it is a oneshot, RemainAfterExit=yes. For its state:\nsystemctl status {name}"
        )


def _is_ours_to_stop(name: str) -> bool:
    """Return whether a unit is no drop-in, no template and not the gateway, whose restart waits for turns."""
    return "/" not in name and "@." not in name and name != layout.UNIT
