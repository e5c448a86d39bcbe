"""Hermes itself: a root-owned, precompiled environment from a hashed lock."""

import sys
from functools import partial
from pathlib import Path

from hermesctl import files, layout, process, records
from hermesctl.files import Data
from hermesctl.steps import Run, builds


def reconcile(desired: Data, run: Run) -> None:
    place = builds.folder(layout.RELEASES, desired["version"], desired["requirements"])
    if not builds.is_intact(place) and run.change(f"install Hermes {desired['version']}"):
        builds.build(place, partial(_install, desired))
    record = {
        "id": place.name,
        "launcher": str(place / "bin/hermes"),
        "interpreter": str(place / "bin/python"),
        "owner": "root",
    }
    record_file = records.release_file()
    if files.read_record(record_file) != record:
        run.reloads.append("the release")
        if run.change(f"use Hermes {desired['version']}"):
            files.write_record(record_file, record)
    run.record("hermes", desired)


def _install(desired: Data, place: Path) -> list[str]:
    uv = _uv(desired["uv"])
    lock = place / "requirements.txt"
    lock.write_text(desired["requirements"])
    process.output([sys.executable, "-m", "venv", "--without-pip", place])
    # The agent cannot write bytecode here, and without it each start takes twice as long.
    options = ["--no-config", "--no-cache", "--require-hashes", "--compile-bytecode"]
    process.output(
        [uv, "pip", "sync", *options, "--python", place / "bin/python", lock], env=builds.SYSTEM_CERTIFICATES
    )
    distributions = [str(path.relative_to(place)) for path in place.glob("lib/*/site-packages/*.dist-info")]
    return [".", "bin/hermes", "bin/python", *distributions]


def _uv(requirements: str) -> Path:
    """Debian 13 has no uv, which installs Hermes many times faster than pip."""

    def install(place: Path) -> list[str]:
        (place / "requirements.txt").write_text(requirements)
        process.output([sys.executable, "-m", "venv", place])
        process.output(
            [
                place / "bin/pip",
                "install",
                "--no-cache-dir",
                "--require-hashes",
                "-r",
                place / "requirements.txt",
            ]
        )
        return ["bin/uv"]

    place = builds.folder(layout.OPT / "uv", "uv", requirements)
    if not builds.is_intact(place):
        builds.build(place, install)
        builds.prune(place.parent, [place], Run())
    return place / "bin/uv"
