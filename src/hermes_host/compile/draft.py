"""Hermes' configuration while it is being put together."""

from dataclasses import dataclass, field
from functools import cached_property

from hermes_host.declaration.extensions import Plugin
from hermes_host.declaration.model import Declaration
from hermes_host.declaration.pins import releases
from hermes_host.declaration.problems import Code, Key, Problem, closest
from hermesctl.base import tree
from hermesctl.base.files import Data


@dataclass
class Draft:
    declaration: Declaration
    managed: Data = field(default_factory=dict)
    home: Data = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)
    plugins: dict[str, Plugin] = field(default_factory=dict)
    # Toolsets that are off everywhere, with the reason.
    disabled_toolsets: dict[str, str] = field(default_factory=dict)
    skills: dict[str, str] = field(default_factory=dict)
    overrides: Data = field(default_factory=dict)  # what takes in a value from hermes_config, and then replaces it
    problems: list[Problem] = field(default_factory=list)
    # Why hermes_config or hermes_env may not set a key, worded to follow the key in a message.
    reserved_keys: dict[tree.KeyPath, str] = field(default_factory=dict)
    reserved_variables: dict[str, str] = field(default_factory=dict)

    @cached_property
    def known(self) -> releases.Known:
        """The providers, toolsets and defaults of the declared release."""
        return releases.known_to(self.declaration.release)

    def pin(self, settings: Data, reason: str) -> None:
        """Policy stands in both files, as Hermes ignores whichever of them is broken."""
        self.managed = tree.merged(self.managed, settings)
        self.set(settings, reason)

    def set(self, settings: Data, reason: str | None = None) -> None:
        """Without a reason it is a default, which hermes_config may override."""
        self.home = tree.merged(self.home, settings)
        if reason:
            self.reserved_keys |= {path: reason for path, _ in tree.leaves(settings)}

    def pin_variables(self, variables: dict[str, str], reason: str) -> None:
        self.env |= variables
        self.reserved_variables |= dict.fromkeys(variables, reason)

    def refuse(self, key: Key, message: str, code: Code | None = None) -> None:
        self.problems.append(Problem(key, message, code=code))

    def warn(self, key: Key, message: str) -> None:
        self.problems.append(Problem(key, message, is_warning=True))

    def need_secret(self, key: Key, *names: str) -> None:
        """Any one of the names will do."""
        declared = self.declaration.secrets
        if not declared.keys() & set(names):
            near = closest(names[0], map(str.lower, declared), cutoff=0.9)
            hint = f" Is {near.upper()} there misspelt?" if near else ""
            self.refuse(
                key, f"needs the secret {' or '.join(names)}. Add it to hermes_secrets.{hint}", Code.MISSING_SECRET
            )
