"""An import under way: the settings so far, and what the owner will be told."""

from pathlib import Path
from typing import Any, NamedTuple

from hermes_host.commands.init.home import Home
from hermes_host.commands.init.vault import Secrets
from hermes_host.compile import desired_state
from hermes_host.declaration.parse import parse
from hermes_host.declaration.problems import Problem
from hermes_host.inventory import leaks
from hermesctl.base import tree
from hermesctl.base.files import Data
from hermesctl.contract.skill_folder import File


class Skill(NamedTuple):
    place: str  # within the old home's folder of skills
    files: dict[str, File]


class Conversion:
    """`old` never changes. What is taken over is removed from `config`, or noted in `variables_used`."""

    def __init__(self, path: Path, old: Home, secrets: Secrets) -> None:
        self.path, self.old, self.secrets = path, old, secrets
        self.config = tree.merged(old.config, {})
        self.variables_used: set[str] = set()
        self.settings: Data = {}
        self.server_names: dict[str, str] = {}  # of the MCP servers that are taken over, by their old names
        self.skills: dict[str, Skill] = {}  # those that jobs name
        self.to_decide: list[str] = []
        self.changed: list[str] = []
        self.to_fill: list[str] = []
        self.to_review: list[str] = []
        self.dropped: list[str] = []
        self.renamed: list[str] = []
        self.without_effect: list[str] = []
        self.for_move_in: list[str] = []

    def setting(self, name: str) -> Any:
        """Return a setting as the inventory will have it."""
        return self.settings.get(name)

    def problems(self, more: Data | None = None) -> list[Problem]:
        """Return what `validate` would say, with these further entries in the settings."""
        settings = self.settings | {"hermes_secrets": self.secrets.values}
        settings |= {key: settings.get(key, {}) | new for key, new in (more or {}).items()}
        declaration, problems = parse(settings)
        problems = problems or (desired_state(declaration)[1] if declaration else [])
        values = {name: value for name, value in settings.pop("hermes_secrets").items() if value}
        return [*problems, *leaks.in_the_open(settings, values, problems)]

    def report(self) -> list[str]:
        """Return the lines for the owner, the weightiest first."""
        groups = {
            "Decide": self.to_decide,
            "Changed": self.changed,
            "Fill in": ["ansible_host", *self.to_fill],
            "Review for passwords": [", ".join(self.to_review)],
            "Dropped": self.dropped,
            "Renamed": self.renamed,
            "Left out, as Hermes does not read them": [", ".join(self.without_effect)],
            "Left for `hermes-host move-in`": self.for_move_in,
        }
        lines = {title: list(map(self.secrets.hidden_in, texts)) for title, texts in groups.items()}
        vault = {f"vault_{name.lower()}": value for name, value in self.secrets.values.items()}
        lines["Fill in"] += [f"{name}, in the vault" for name, value in vault.items() if not value]
        lines["Moved into the vault"] = [name for name, value in vault.items() if value]
        return [f"{title}: {text}" for title, texts in lines.items() for text in dict.fromkeys(texts) if text]
