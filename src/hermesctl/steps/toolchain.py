"""The programs that the agent works with."""

from pathlib import Path

from hermesctl import files, layout, records
from hermesctl.files import Data
from hermesctl.steps import Run, archives, builds, npm, packages, sandbox


def reconcile(desired: Data, run: Run) -> None:
    packages.ensure("toolchain", desired["packages"], run)
    programs = archives.ensure(desired["archives"], run)
    npm.ensure(layout.NPM_TOOLS, desired["npm"], run)
    links = {name: Path(target) for name, target in desired["links"].items()} | programs
    for name, package in desired["npm"].items():
        if "command" in package:
            links[package["command"]] = layout.NPM_TOOLS / name / npm.entry(package)
    for name, target in links.items():
        run.link(layout.BIN / name, target)

    earlier = records.desired("toolchain").get("links", {})
    for path in sorted(layout.BIN.glob("*")):
        ours = path.is_symlink() and (
            path.readlink().is_relative_to(layout.OPT) or files.links_to(path, Path(earlier.get(path.name, "")))
        )
        if ours and path.name not in links and run.change(f"remove {path}"):
            path.unlink()
    builds.prune(layout.TOOLS, [program.parent for program in programs.values()], run)
    sandbox.reconcile(desired["sandbox"], records.desired("toolchain").get("sandbox"), run)
    run.record("toolchain", desired)
