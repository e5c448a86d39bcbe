"""The MCP presets, installed from their locks so that nothing is fetched when the gateway starts."""

import tempfile
from functools import partial
from pathlib import Path

from hermesctl import files, layout, process
from hermesctl.files import Data
from hermesctl.steps import Run, builds, packages


def reconcile(desired: Data, run: Run) -> None:
    packages.ensure("mcp", desired["packages"], run)
    keep = []
    for name, package in desired["npm"].items():
        place = builds.folder(layout.NPM, name, package)
        if not builds.is_intact(place) and run.change(f"install the {name} server"):
            builds.build(place, partial(_install, package))
        if not files.links_to(layout.NPM / name, place):
            run.reloads.append("the MCP servers")
        run.link(layout.NPM / name, place)
        keep += [place, layout.NPM / name]
    builds.prune(layout.NPM, keep, run)
    run.record("mcp", desired)


def _install(package: Data, place: Path) -> list[str]:
    for name, text in package["files"].items():
        (place / name).write_text(text)
    with tempfile.TemporaryDirectory(dir=place) as cache:
        options = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier", f"--cache={cache}"]
        process.output(["npm", "ci", *options], cwd=place, env=builds.SYSTEM_CERTIFICATES)
    # Run as root, npm keeps the owners and modes that a package's author had.
    process.output(["chown", "-R", "root:root", place])
    process.output(["chmod", "-R", "go-w", place])
    return [".", package["entry"]]
