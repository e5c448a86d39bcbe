"""Whether the programs of the MCP servers are there."""

import os
import shutil
from collections.abc import Iterator

from hermesctl.base import tree
from hermesctl.base.files import Data
from hermesctl.contract import layout, tasks
from hermesctl.contract.desired import Config
from hermesctl.hermes.agent import Agent
from hermesctl.services.store import own_packages


def missing(entry: Data, path: str | None, home: str) -> Iterator[str]:
    """Yield each program of a server that is not found. One that is named through a variable is not looked for."""
    arguments = [str(word) for word in entry.get("args") or ()]
    browser = arguments[arguments.index("--executable-path") + 1 :][:1] if "--executable-path" in arguments else []
    search = tree.get(entry, ("env", "PATH"), path)
    for program in map(str, filter(None, [entry.get("command"), *browser])):
        place = os.path.join(home, program.removeprefix("~/")) if "/" in program else program  # noqa: PTH118
        if "${" not in f"{program}{search}" and not shutil.which(place, path=search):
            yield program


def refusal(hosted: Agent, desired: Config, packages: tasks.Task | None) -> str | None:
    """Name the MCP servers whose programs will not be there after a run, which may leave out the packages."""
    now = {path.name for path in layout.BIN.glob("*") if own_packages.is_ours(path)}
    after = own_packages.commands_after(packages) if isinstance(packages, tasks.OwnPackages) else now
    if after is None:
        return None
    lines = []
    for name, entry in tree.section(desired.home, "mcp_servers").items():
        program = str(entry.get("command")).removeprefix(f"{layout.BIN}/")
        with hosted.acting():
            is_missing = any(missing(entry, layout.PATH, hosted.user.pw_dir))
        if program not in after and (is_missing or program in now):
            lines.append(f"hermes_mcp_servers.{name}: this host will have no program {entry.get('command')}.")
    brought = f" Those that are listed bring: {', '.join(sorted(after))}." if after else ""
    return "\n".join([*lines, f"Add its package to hermes_tools.pip, npm or packages.{brought}"]) if lines else None
