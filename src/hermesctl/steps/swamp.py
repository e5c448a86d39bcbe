"""Swamp's repository, its extensions and its scheduler, all as the agent."""

import os
import time
from pathlib import Path
from typing import NoReturn

from hermesctl import files, layout, process, tree
from hermesctl.agent import Agent
from hermesctl.errors import Failure
from hermesctl.files import Data
from hermesctl.steps import Run

UNIT = "hermes-swamp.service"
_SECONDS_TO_FAIL = 3  # a server that cannot start says so at once


def reconcile(hosted: Agent, desired: Data, variables: dict[str, str], run: Run) -> None:
    repo = Path(desired["repo"])

    def swamp(*arguments: str) -> None:
        own = {name: value for name, value in variables.items() if name.startswith("SWAMP_")}
        result = process.attempt(
            [layout.BIN / "swamp", *arguments], env=hosted.environment() | own, cwd=repo, timeout=600
        )
        if result.returncode:
            reason = process.last_lines(result.stderr or result.stdout, 4)
            raise Failure(f"hermes_swamp: `swamp {' '.join(arguments[:3])}` failed. Check SWAMP_API_KEY.\n{reason}")

    def pulled() -> Data:
        record = files.read_json(repo / "extensions/models/upstream_extensions.json")
        return {name: tree.get(entry, ("version",), None) for name, entry in record.items()}

    if not (repo / ".swamp.yaml").exists() and run.change(f"initialise {repo}"):
        repo.mkdir(exist_ok=True)
        swamp("repo", "init", str(repo), "--tool", "none")
    for name, version in desired["extensions"].items():
        if pulled().get(name) != version and run.change(f"pull {name} {version}"):
            swamp("extension", "pull", f"{name}@{version}", "--repo-dir", str(repo), "--yes", "--json")
            if pulled().get(name) != version:
                raise Failure(f"hermes_swamp.extensions: Swamp reports success, but has not recorded {name} {version}.")
    if others := sorted(pulled().keys() - desired["extensions"].keys()):
        run.notes.append(
            f"Swamp also has these extensions, which its models may use, so they stay: {', '.join(others)}."
        )


def keep_serving(run: Run) -> None:
    """A workflow's schedule fires only while `swamp serve` runs."""

    def is_on() -> bool:
        state = process.attempt(["systemctl", "show", "--value", "--property=ActiveState,UnitFileState", UNIT]).stdout
        return set(state.split()) == {"active", "enabled"}

    if not is_on() and run.change("start Swamp's scheduler"):
        process.output(["systemctl", "enable", UNIT])
        process.attempt(["systemctl", "restart", UNIT])
    if run.changes and not run.check:
        time.sleep(_SECONDS_TO_FAIL)
        if not is_on():
            raise Failure(f"`swamp serve` does not stay up, so no schedule would fire. See: journalctl -u {UNIT}")


def serve(hosted: Agent) -> NoReturn:
    """What the unit runs. A scheduled workflow gets the variables that it has when the plugin runs it."""
    environment = hosted.become() | hosted.variables()
    os.chdir(hosted.declared("config")["swamp"]["repo"])
    os.execve(layout.BIN / "swamp", ["swamp", "serve"], environment)
