"""The ledger of what was declared in the agent's config. The agent can write it, so its shape is checked."""

from dataclasses import dataclass, field
from pathlib import Path

from hermesctl.base import files
from hermesctl.base.files import Data
from hermesctl.hermes.agent import Agent


@dataclass(frozen=True)
class ConfigLedger:
    keys: list[list[str]]  # the declared settings, each as its path
    models: list[Data] | None = None  # the declared chain
    broken_since: dict[str, str] = field(default_factory=dict)  # by model, the day that it was declared broken


def config_file(agent: Agent) -> Path:
    return agent.state_dir / "config.json"


def read_config(agent: Agent) -> ConfigLedger:
    found = files.read_ledger(config_file(agent), keys=list[list[str]], models=list[Data], broken_since=dict[str, str])
    models = found.get("models") if all("model" in entry for entry in found.get("models", ())) else None
    return ConfigLedger([path for path in found.get("keys", ()) if path], models, found.get("broken_since", {}))
