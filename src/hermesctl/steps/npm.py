"""Programs from npm, installed from their locks so that nothing is fetched when they start."""

import platform
import tempfile
from functools import partial
from pathlib import Path

from hermesctl import files, process, retry
from hermesctl.errors import Failure
from hermesctl.files import Data
from hermesctl.steps import Run, builds


def ensure(parent: Path, wanted: Data, run: Run) -> bool:
    """Have exactly these under `parent`, each behind a link of its name. Gives whether a link differed."""
    keep, differed = [], False
    for name, package in wanted.items():
        place = builds.folder(parent, name, package)
        if not builds.is_intact(place) and run.change(f"install {name} from npm"):
            builds.build(place, partial(_install, package))
        differed |= not files.links_to(parent / name, place)
        run.link(parent / name, place)
        keep += [place, parent / name]
    builds.prune(parent, keep, run)
    return differed


def entry(package: Data) -> str:
    return str(package["entry"]).format(cpu="x64" if platform.machine() == "x86_64" else "arm64")


def _download(package: Data, place: Path, cache: str) -> None:
    options = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier", f"--cache={cache}"]
    try:
        process.output(["npm", "ci", *options], cwd=place, env=builds.SYSTEM_CERTIFICATES)
    except Failure as failure:  # npm repeats a refused request, but not a download that breaks off
        raise retry.Passing(str(failure)) from None
    if not (place / entry(package)).exists():  # npm passes over a failed download of an optional package
        raise retry.Passing(f"npm did not install {entry(package)}. Check the connection, and run again.")


def _install(package: Data, place: Path) -> list[str]:
    for name, text in package["files"].items():
        (place / name).write_text(text)
    with tempfile.TemporaryDirectory(dir=place) as cache:
        retry.again_if_passing(partial(_download, package, place, cache))
    # Run as root, npm keeps the owners and modes that a package's author had.
    process.output(["chown", "-R", "root:root", place])
    process.output(["chmod", "-R", "go-w", place])
    (place / entry(package)).chmod(0o755)  # which an install script would have done
    return [".", entry(package)]
