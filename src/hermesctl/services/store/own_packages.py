"""The packages of hermes_tools.pip and npm. Each list is built in a folder of its own, behind a link of its kind."""

import pkgutil
import shutil
from dataclasses import asdict
from functools import partial
from pathlib import Path

from hermesctl.base import files, record
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.base.run import Run
from hermesctl.contract import layout, own_packages
from hermesctl.contract.desired import OwnPackages
from hermesctl.hermes import agent
from hermesctl.services.store import builds, installers
from hermesctl.services.store.installers import Contents

_HOOK = "hermes-host.pth"
_CONTENTS = "contents.json"
_KEPT_FOR_OTHERS = ("hermes", "hermesctl", "switch-model", "python", "python3", "node", "npm", "npx")


def place_of(kind: str, listed: list[str]) -> Path:
    return builds.folder(layout.OWN_PACKAGES, kind, listed)


def contents(place: Path) -> Contents:
    return record.load(Contents, place / _CONTENTS)


def is_ours(command: Path, kind: str = "") -> bool:
    """Return whether a command is a link to one of the packages."""
    return command.is_symlink() and command.readlink().is_relative_to(layout.OWN_PACKAGES / kind)


def fetch_ahead(wanted: OwnPackages) -> None:
    """Build early, so that a wrong name fails the run before any change. npm itself may be yet to come."""
    for kind, listed in (("pip", wanted.pip), ("npm", wanted.npm if shutil.which("npm") else [])):
        if listed and not builds.is_intact(place_of(kind, listed)):
            build(kind, listed)


def commands_after(wanted: OwnPackages) -> set[str] | None:
    """Return the commands that these packages bring, or None if that is not known before they are built."""
    places = [place_of(kind, listed) for kind in own_packages.KINDS if (listed := getattr(wanted, kind))]
    if not all(map(builds.is_intact, places)):
        return None
    return {name for place in places for name in contents(place).commands}


def build(kind: str, listed: list[str]) -> None:
    held = record.value(dict[str, str], layout.HELD_VERSIONS, kind) or {}

    def pinned(written: str) -> str:
        version = None if own_packages.is_pinned(kind, written) else held.get(own_packages.name_of(kind, written))
        return f"{written}{own_packages.SEPARATORS[kind]}{version}" if version else written

    try:
        builds.build(place_of(kind, listed), partial(_fill, kind, list(map(pinned, listed))))
    except Failure as failure:
        raise Failure(f"hermes_tools.{kind}: cannot be installed, so the packages in use stay.\n{failure}") from None


def keep_versions(versions: dict[str, Data], run: Run) -> None:
    if versions or files.has_record(layout.HELD_VERSIONS):
        run.keep(layout.HELD_VERSIONS, versions)


def _fill(kind: str, listed: list[str], place: Path) -> list[str]:
    found = installers.install(kind, listed, place)
    for name in found.commands:
        if name in _KEPT_FOR_OTHERS or ((link := layout.BIN / name).exists() and not is_ours(link, kind)):
            raise Failure(f"One of them brings the command {name}, which this host has already.\nRemove that package.")
    files.write_record(place / _CONTENTS, asdict(found))
    of_npm = (place / "node_modules" / name / "package.json" for name in found.versions)
    key_files = [*place.glob("lib/*/site-packages/*.dist-info"), *filter(Path.exists, of_npm)]
    return [".", _CONTENTS, *found.commands.values(), *(str(path.relative_to(place)) for path in key_files)]


def hooks() -> list[Path]:
    """Return where each Python looks for our hook. A release that installs itself has its Python in the home."""
    sites = (layout.DEBIANS_PYTHON_SITE, *sorted(layout.RELEASES.glob("*/lib/*/site-packages")))
    return [site / _HOOK for site in sites]


def show_to_each_python(run: Run) -> None:
    link, program = layout.OWN_PACKAGES / "pip", layout.OWN_PACKAGES / "hook.py"
    if not (site := next(link.glob("lib/*/site-packages"), None)):
        for path in filter(Path.exists, hooks()):  # a release must lose no file, or it would count as changed
            run.file(path, "" if path.is_relative_to(layout.RELEASES) else None)
        return
    source = (pkgutil.get_data(__package__, "python_hook.py") or b"").decode()
    run.file(program, f"{source}\n\nshow({str(site)!r}, {f'{layout.HERMES_HOME}/scripts/'!r})\n")
    is_due = f"os.geteuid() == {agent.hosted().user.pw_uid} and os.path.exists({str(program)!r})"
    for path in hooks():
        run.file(path, f"import io, os; {is_due} and exec(io.FileIO({str(program)!r}).readall(), {{}})\n")
