"""The ledger of what was declared in the agent's config. The agent can write it, so its shape is checked."""

from dataclasses import dataclass, field
from pathlib import Path

from hermesctl.base import record
from hermesctl.base.files import Data
from hermesctl.hermes.agent import Agent


@dataclass(frozen=True)
class ConfigLedger:
    keys: list[list[str]] = field(default_factory=list)  # the declared settings, each as its path
    models: list[Data] | None = None  # the declared chain
    broken_since: dict[str, str] = field(default_factory=dict)  # by model, the day that it was declared broken


def config_file(agent: Agent) -> Path:
    return agent.state_dir / "config.json"


def read_config(agent: Agent) -> ConfigLedger:
    found = record.load(ConfigLedger, config_file(agent))
    models = found.models if all("model" in entry for entry in found.models or ()) else None
    return ConfigLedger([path for path in found.keys if path], models, found.broken_since)
