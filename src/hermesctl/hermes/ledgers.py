"""The ledger of what was declared in the agent's config. The agent can write it, so its shape is checked."""

from pathlib import Path

from hermesctl.base import files
from hermesctl.base.files import Data
from hermesctl.hermes.agent import Agent


def config_file(agent: Agent) -> Path:
    return agent.state_dir / "config.json"


def of_the_config(agent: Agent) -> Data:
    ledger = files.read_ledger(config_file(agent), keys=list[list[str]], models=list[Data], broken_since=dict[str, str])
    if not all("model" in entry for entry in ledger.get("models", ())):
        del ledger["models"]
    return ledger | {"keys": [path for path in ledger.get("keys", ()) if path]}
