"""Running pip and npm on the owner's packages. A build runs a package's code, so neither root nor the agent runs it."""

import json
import os
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from hermesctl.base import process
from hermesctl.base.errors import Failure
from hermesctl.contract import own_packages
from hermesctl.services.store import builds, checkout

_BUILDER = "nobody"
_NPM_OPTIONS = ("--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error", "--logs-max=0")


@dataclass(frozen=True)
class Contents:
    versions: dict[str, str] = field(default_factory=dict)  # of each declared package
    commands: dict[str, str] = field(default_factory=dict)  # the path of each that they bring


def install(kind: str, listed: list[str], place: Path) -> Contents:
    """Install the packages into an empty folder, which is root's afterwards."""
    with tempfile.TemporaryDirectory(dir=place) as scratch:
        builder = _Builder(place, Path(scratch))
        targets = [builder.target(kind, each) for each in listed]
        (builder.pip if kind == "pip" else builder.npm)(targets)
    builds.hand_to_root(place)
    found = _in_the_venv(place) if kind == "pip" else _in_node_modules(place)
    if len(found.versions) < len(listed):
        raise Failure("Two of them are the same package.\nKeep one.")
    return found


@dataclass(frozen=True)
class _Builder:
    place: Path
    home: Path

    def run(self, *command: str | Path, cwd: Path | None = None) -> None:
        process.output(["chown", "-R", f"{_BUILDER}:", self.place])
        as_builder = ("/usr/sbin/runuser", "-u", _BUILDER, "--", "env", f"HOME={self.home}", f"TMPDIR={self.home}")
        env = {**os.environ, "LC_ALL": "C.UTF-8", **builds.SYSTEM_CERTIFICATES}
        result = process.attempt([*as_builder, *command], env=env, cwd=cwd or self.place)
        if result.returncode:
            raise Failure(process.last_lines(result.stdout + result.stderr))

    def target(self, kind: str, written: str) -> str:
        """Return what the installer is given for a package. One from git is fetched, with the agent's SSH key."""
        if not (source := own_packages.git_source(kind, written)):
            return written
        clone = Path(tempfile.mkdtemp(dir=self.home))
        checkout.fetch("A package", source.repo, source.commit, clone)
        folder = clone / source.folder
        manifests = ("pyproject.toml", "setup.py") if kind == "pip" else ("package.json",)
        if not any((folder / name).is_file() for name in manifests):
            raise Failure(f"{written} has no {manifests[0]}.\nName the commit and the folder of a package.")
        return source.label + (folder if kind == "pip" else self._packed(folder)).as_uri()

    def pip(self, targets: list[str]) -> None:
        process.output([sys.executable, "-m", "venv", self.place])
        pip = (self.place / "bin/python", "-m", "pip", "--no-cache-dir", "--disable-pip-version-check", "-q")
        self.run(*pip, "install", "--only-binary=:all:", "--", *targets)
        if not any(target.partition("==")[0] == "pip" for target in targets):
            self.run(*pip, "uninstall", "--yes", "pip")

    def npm(self, targets: list[str]) -> None:
        """Install so that what the packages need stays inside them."""
        (self.place / "package.json").write_text("{}")
        self.run("npm", "install", *_NPM_OPTIONS, "--ignore-scripts", "--install-strategy=shallow", "--", *targets)

    def _packed(self, folder: Path) -> Path:
        """Build a checkout as its author would before publishing it, and return the archive."""
        archives = Path(tempfile.mkdtemp(dir=self.home))
        self.run("npm", "install", *_NPM_OPTIONS, "--ignore-scripts", "--include=dev", cwd=folder)
        self.run("npm", "run", *_NPM_OPTIONS, "--if-present", "build", cwd=folder)
        self.run("npm", "pack", *_NPM_OPTIONS, f"--pack-destination={archives}", cwd=folder)
        return next(archives.iterdir())


def _in_the_venv(place: Path) -> Contents:
    from importlib import metadata  # slow to import

    everything = metadata.distributions(path=list(map(str, place.glob("lib/*/site-packages"))))
    asked_for = [each for each in everything if each.read_text("REQUESTED") is not None]
    paths = (path for each in asked_for for path in each.files or ())
    commands = {path.name: f"bin/{path.name}" for path in paths if path.parts[:-1] == ("..", "..", "..", "bin")}
    return Contents({own_packages.name_of("pip", each.name): each.version for each in asked_for}, commands)


def _in_node_modules(place: Path) -> Contents:
    names = json.loads((place / "package.json").read_bytes())["dependencies"]
    described = {name: json.loads((place / "node_modules" / name / "package.json").read_bytes()) for name in names}
    commands = {path.name: str(path.relative_to(place)) for path in place.glob("node_modules/.bin/*")}
    return Contents({name: each["version"] for name, each in described.items()}, commands)
