"""The packages of hermes_tools.pip and npm. Each list is built in a folder of its own, behind a link of its kind."""

import json
import pkgutil
import shutil
import sys
import tempfile
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

from hermesctl.base import files, process, record
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.base.run import Run
from hermesctl.contract import layout, own_packages
from hermesctl.contract.desired import OwnPackages
from hermesctl.hermes import agent
from hermesctl.services.store import builds

_HOOK = "hermes-host.pth"
_CONTENTS = "contents.json"
_KEPT_FOR_OTHERS = ("hermes", "hermesctl", "switch-model", "python", "python3", "node", "npm", "npx")


@dataclass(frozen=True)
class Contents:
    versions: dict[str, str] = field(default_factory=dict)  # of each declared package
    commands: dict[str, str] = field(default_factory=dict)  # the path of each that they bring


def place_of(kind: str, listed: list[str]) -> Path:
    return builds.folder(layout.OWN_PACKAGES, kind, listed)


def contents(place: Path) -> Contents:
    return record.load(Contents, place / _CONTENTS)


def fetch_ahead(wanted: OwnPackages) -> None:
    """Build early, so that a wrong name fails the run before any change. npm itself may be yet to come."""
    for kind, listed in (("pip", wanted.pip), ("npm", wanted.npm if shutil.which("npm") else [])):
        if listed and not builds.is_intact(place_of(kind, listed)):
            build(kind, listed)


def build(kind: str, listed: list[str]) -> None:
    held = record.value(dict[str, str], layout.HELD_VERSIONS, kind) or {}

    def pinned(written: str) -> str:
        version = None if own_packages.has_a_version(kind, written) else held.get(own_packages.name_of(kind, written))
        return f"{written}{own_packages.SEPARATORS[kind]}{version}" if version else written

    try:
        builds.build(place_of(kind, listed), partial(_fill, kind, list(map(pinned, listed))))
    except Failure as failure:
        raise Failure(f"hermes_tools.{kind}: cannot be installed, so the packages in use stay.\n{failure}") from None


def keep_versions(versions: dict[str, Data], run: Run) -> None:
    if versions or files.has_record(layout.HELD_VERSIONS):
        run.keep(layout.HELD_VERSIONS, versions)


def _fill(kind: str, listed: list[str], place: Path) -> list[str]:
    names = [own_packages.name_of(kind, each) for each in listed]
    versions, commands = (_from_pypi if kind == "pip" else _from_npm)(listed, names, place)
    for name in commands:
        link = layout.BIN / name
        is_ours = link.is_symlink() and link.readlink().is_relative_to(layout.OWN_PACKAGES / kind)
        if name in _KEPT_FOR_OTHERS or (link.exists() and not is_ours):
            raise Failure(f"One of them brings the command {name}, which this host has already.\nRemove that package.")
    builds.hand_to_root(place)
    files.write_record(place / _CONTENTS, asdict(Contents(versions, commands)))
    of_npm = (place / "node_modules" / name / "package.json" for name in names)
    key_files = [*place.glob("lib/*/site-packages/*.dist-info"), *filter(Path.exists, of_npm)]
    return [".", _CONTENTS, *commands.values(), *(str(path.relative_to(place)) for path in key_files)]


def _from_pypi(listed: list[str], names: list[str], place: Path) -> tuple[Data, Data]:
    """Install wheels only, as a package's build would run as root."""
    from importlib import metadata  # slow to import

    process.output([sys.executable, "-m", "venv", place])
    pip: list[str | Path] = [place / "bin/python", "-m", "pip", "--no-cache-dir", "--disable-pip-version-check", "-q"]
    process.output([*pip, "install", "--only-binary=:all:", "--", *listed], cwd=place)
    if "pip" not in names:
        process.output([*pip, "uninstall", "--yes", "pip"])
    site = list(map(str, place.glob("lib/*/site-packages")))
    found = {name: next(iter(metadata.distributions(name=name, path=site))) for name in names}
    programs = (
        path for each in found.values() for path in each.files or () if path.parts[:4] == ("..", "..", "..", "bin")
    )
    commands = {path.name: f"bin/{path.name}" for path in programs if len(path.parts) == 5}
    return {name: each.version for name, each in found.items()}, commands


def _from_npm(listed: list[str], names: list[str], place: Path) -> tuple[Data, Data]:
    """Install without scripts, which would run as root. What the packages need stays inside them."""
    (place / "package.json").write_text("{}")
    options = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier", "--install-strategy=shallow"]
    with tempfile.TemporaryDirectory(dir=place) as cache:
        command = ["npm", "install", *options, "--loglevel=error", f"--cache={cache}", "--logs-max=0", "--", *listed]
        process.output(command, cwd=place, env=builds.SYSTEM_CERTIFICATES)
    described = {name: json.loads((place / "node_modules" / name / "package.json").read_bytes()) for name in names}
    commands = {path.name: str(path.relative_to(place)) for path in place.glob("node_modules/.bin/*")}
    return {name: each["version"] for name, each in described.items()}, commands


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
