"""Programs from npm, installed from their locks so that nothing is fetched when they start."""

import platform
import tempfile
from functools import partial
from pathlib import Path

from hermesctl.base import files, process, retry, typed
from hermesctl.base.errors import Failure
from hermesctl.base.run import Loaded, Run
from hermesctl.contract import layout, tasks
from hermesctl.contract.desired import NpmPackage
from hermesctl.services.store import builds, commands


def apply(task: tasks.Npm, run: Run) -> None:
    """Build each package in a folder of its own, behind a link of its name."""
    parent, keep, on_path = layout.OPT / task.id, [], {}
    for name, package in task.packages.items():
        place = builds.folder(parent, name, typed.dump(package))
        if not builds.is_intact(place) and run.change(f"install {name} from npm"):
            builds.build(place, partial(_install, package))
        if parent == layout.NPM and not files.links_to(parent / name, place):
            run.reloads.append(Loaded.SERVERS)
        run.link(parent / name, place)
        keep += [place, parent / name]
        if package.command:
            on_path[package.command] = parent / name / entry(package)
    commands.ensure(on_path, lambda link: link.readlink().is_relative_to(parent), run)
    builds.prune(parent, keep, run)


def entry(package: NpmPackage) -> str:
    return package.entry.format(cpu="x64" if platform.machine() == "x86_64" else "arm64")


def _download(package: NpmPackage, place: Path, cache: str) -> None:
    options = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier", f"--cache={cache}"]
    try:
        process.output(["npm", "ci", *options], cwd=place, env=builds.SYSTEM_CERTIFICATES)
    except Failure as failure:  # npm repeats a refused request, but not a download that breaks off
        raise retry.Transient(str(failure)) from None
    if not (place / entry(package)).exists():  # npm passes over a failed download of an optional package
        raise retry.Transient(f"npm did not install {entry(package)}.\nCheck the connection, and run again.")


def _install(package: NpmPackage, place: Path) -> list[str]:
    for name, text in package.files.items():
        (place / name).write_text(text)
    with tempfile.TemporaryDirectory(dir=place) as cache:
        retry.with_retries(partial(_download, package, place, cache))
    builds.hand_to_root(place)
    (place / entry(package)).chmod(0o755)  # which an install script would have done
    return [".", entry(package)]
