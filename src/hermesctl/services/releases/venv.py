"""Releases up to 0.21.5: a root-owned, precompiled environment."""

import sys
import tomllib
from pathlib import Path

from hermesctl.base import files, process, tree
from hermesctl.base.run import Run
from hermesctl.contract import layout
from hermesctl.services.store import builds

EXTRAS = ("messaging", "mcp", "anthropic")

# The agent cannot write bytecode here, and without it each start takes twice as long.
_OPTIONS = ("--no-cache", "--compile-bytecode")


def extras_of(source: Path, chosen: list[str]) -> list[str]:
    """Return the extras to install. If a commit lacks a chosen one, the audit names the feature."""
    project = tomllib.loads(files.read_text(source / "pyproject.toml"))
    return [*EXTRAS, *(name for name in chosen if name in tree.get(project, ("project", "optional-dependencies"), ()))]


def from_lock(place: Path, requirements: str, uv_lock: str, program: str = "hermes") -> list[str]:
    (place / "requirements.txt").write_text(requirements)
    _uv(place, uv_lock, "pip", "sync", "--no-config", "--require-hashes", *_OPTIONS, "requirements.txt")
    return _key_files(place, program)


def from_source(place: Path, source: Path, uv_lock: str, chosen: list[str]) -> list[str]:
    """Install a checkout in place, as upstream does: a wheel would lack the bundled skills."""
    names = extras_of(source, chosen)
    if (source / "uv.lock").exists():
        # It is for Matrix's encrypted rooms, and has no wheel for Debian's Python.
        extras = (*(f"--extra={name}" for name in names), "--no-install-package=python-olm")
        _uv(place, uv_lock, "sync", "--frozen", "--no-dev", "--active", f"--project={source}", *extras, *_OPTIONS)
    else:
        _uv(place, uv_lock, "pip", "install", "--no-config", *_OPTIONS, "--editable", f"{source}[{','.join(names)}]")
    process.attempt([place / "bin/python", "-m", "compileall", "-qq", "-j0", "-x", "/(tests|.*skills)/", source])
    return _key_files(place)


def _key_files(place: Path, program: str = "hermes") -> list[str]:
    distributions = [str(path.relative_to(place)) for path in place.glob("lib/*/site-packages/*.dist-info")]
    return [".", f"bin/{program}", "bin/python", *distributions]


def _uv(venv: Path, requirements: str, *arguments: str) -> None:
    """Make the environment and run uv on it. uv is installed first, as Debian 13 has none."""

    def install(place: Path) -> list[str]:
        (place / "requirements.txt").write_text(requirements)
        # Run from Debian's wheel. Installing pip first would take longer than its one job here.
        pip = max(layout.PYTHON_WHEELS.glob("pip-*.whl"), default=layout.PYTHON_WHEELS) / "pip"
        options = ("--no-cache-dir", "--require-hashes", "--target=.", "-r", "requirements.txt")
        process.output([sys.executable, pip, "install", *options], cwd=place)
        return ["bin/uv"]

    place = builds.folder(layout.UV, "uv", requirements)
    if not builds.is_intact(place):
        builds.build(place, install)
        builds.prune(place.parent, [place], Run())
    process.output([sys.executable, "-m", "venv", "--without-pip", venv])
    target = {"VIRTUAL_ENV": str(venv), "UV_PYTHON": str(venv / "bin/python"), "UV_PYTHON_DOWNLOADS": "never"}
    process.output([place / "bin/uv", *arguments], env=builds.SYSTEM_CERTIFICATES | target, cwd=venv)
