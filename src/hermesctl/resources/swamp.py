"""Swamp's repository and its extensions, as the agent."""

from pathlib import Path

from hermesctl.base import files, process, tree
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.base.run import Run
from hermesctl.contract import layout, tasks
from hermesctl.contract.desired import Swamp
from hermesctl.hermes import agent
from hermesctl.hermes.agent import Agent


def apply(task: tasks.Swamp, run: Run) -> None:
    if task.swamp:
        hosted = agent.hosted()
        with hosted.acting() if run.check else hosted.editing():
            _reconcile(hosted, task.swamp, task.env | run.secrets, run)


def _reconcile(hosted: Agent, desired: Swamp, variables: dict[str, str], run: Run) -> None:
    repo = Path(desired.repo)

    def swamp(*arguments: str) -> None:
        own = {name: value for name, value in variables.items() if name.startswith("SWAMP_")}
        result = process.attempt(
            [layout.BIN / "swamp", *arguments], env=hosted.environment() | own, cwd=repo, timeout=600
        )
        if result.returncode:
            reason = process.last_lines(result.stderr or result.stdout, 4)
            raise Failure(f"hermes_swamp: `swamp {' '.join(arguments[:3])}` failed.\nCheck SWAMP_API_KEY.\n{reason}")

    def pulled() -> Data:
        record = files.read_json(repo / "extensions/models/upstream_extensions.json")
        return {name: tree.get(entry, ("version",), None) for name, entry in record.items()}

    if not (repo / ".swamp.yaml").exists() and run.change(f"initialise {repo}"):
        repo.mkdir(exist_ok=True)
        swamp("repo", "init", str(repo), "--tool", "none")
    for name, version in desired.extensions.items():
        if pulled().get(name) != version and run.change(f"pull {name} {version}"):
            swamp("extension", "pull", f"{name}@{version}", "--repo-dir", str(repo), "--yes", "--json")
            if pulled().get(name) != version:
                raise Failure(f"hermes_swamp.extensions: Swamp reports success, but has not recorded {name} {version}.")
    if others := sorted(pulled().keys() - desired.extensions.keys()):
        run.note(f"Swamp also has these extensions, which its models may use, so they stay: {', '.join(others)}.")
