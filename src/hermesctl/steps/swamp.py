"""Swamp's repository and its extensions, as the agent."""

from pathlib import Path

from hermesctl import files, layout, process, tree
from hermesctl.agent import Agent
from hermesctl.errors import Failure
from hermesctl.files import Data
from hermesctl.steps import Run


def reconcile(hosted: Agent, desired: Data, run: Run) -> None:
    repo = Path(desired["repo"])

    def swamp(*arguments: str) -> None:
        own = {name: value for name, value in hosted.variables().items() if name.startswith("SWAMP_")}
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
