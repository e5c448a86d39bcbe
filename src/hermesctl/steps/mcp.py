"""The MCP presets."""

from hermesctl import layout
from hermesctl.files import Data
from hermesctl.steps import Run, npm, packages


def reconcile(desired: Data, run: Run) -> None:
    packages.ensure("mcp", desired["packages"], run)
    if npm.ensure(layout.NPM, desired["npm"], run):
        run.reloads.append("the MCP servers")
    run.record("mcp", desired)
