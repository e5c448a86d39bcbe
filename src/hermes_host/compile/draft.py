"""Hermes' configuration while it is being put together."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from hermes_host.declaration.extensions import Plugin
from hermes_host.declaration.local_files import LocalFile, LocalFiles, Unusable
from hermes_host.declaration.model import Declaration, Model
from hermes_host.declaration.pins import releases
from hermes_host.declaration.problems import Key, Kind, Problem, closest
from hermesctl.base import tree
from hermesctl.base.files import Data
from hermesctl.contract.chain import named_endpoint, plain_provider
from hermesctl.contract.platforms import API, ONLY_AS_DECLARED

SKILL_TEXTS = Path(__file__).parent / "texts"  # of the skills that come with a setting


@dataclass
class Draft:
    declaration: Declaration
    local_files: LocalFiles = field(default_factory=LocalFiles)
    managed: Data = field(default_factory=dict)
    home: Data = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)
    plugins: dict[str, Plugin] = field(default_factory=dict)
    # Toolsets that are off everywhere, with the reason.
    disabled_toolsets: dict[str, str] = field(default_factory=dict)
    skills: dict[str, str] = field(default_factory=dict)
    skill_texts: dict[str, str] = field(default_factory=dict)  # all the text in each folder beside the inventory
    overrides: Data = field(default_factory=dict)  # what takes in a value from hermes_config, and then replaces it
    needed_secrets: set[str] = field(default_factory=set)
    quoted_secrets: set[str] = field(default_factory=set)  # those that the files of skills and of hermes_files name
    problems: list[Problem] = field(default_factory=list)
    # Why hermes_config or hermes_env may not set a key, worded to follow the key in a message.
    reserved_keys: dict[tree.KeyPath, str] = field(default_factory=dict)
    reserved_variables: dict[str, str] = field(default_factory=dict)

    @cached_property
    def known(self) -> releases.Known:
        """Return the providers, toolsets and defaults of the declared release."""
        return releases.known_to(self.declaration.release)

    @cached_property
    def chats(self) -> list[str]:
        """Return the chat platforms that the policy covers. Any other is left to hermes_env and hermes_config."""
        return list(dict.fromkeys([*ONLY_AS_DECLARED, *self.declaration.chat.platforms()]))

    @cached_property
    def places(self) -> list[str]:
        """Return the platforms and other places in which the agent is given tools."""
        return [*self.chats, *([API] if self.declaration.api is not None else []), "cron", "cli"]

    @cached_property
    def models(self) -> list[Model]:
        """Return hermes_models, with Hermes' own name for each provider."""
        return [each.model_copy(update={"provider": self.provider(each.provider)}) for each in self.declaration.models]

    def provider(self, name: str) -> str:
        """Return Hermes' own name for an alias. As in Hermes, an endpoint of the user's with that name comes first."""
        with_an_address = {plain_provider(each.provider) for each in self.declaration.models if each.base_url}
        if name.lower() in with_an_address or named_endpoint(self.declaration.config, name) is not None:
            return name
        return name.lower() if name.lower() in self.known.providers else self.known.aliases.get(name.lower(), name)

    def configured(self, *key: str, default: Any = None) -> Any:
        """Return what hermes_config has at a key."""
        return tree.get(self.declaration.config, key, default)

    def configured_list(self, *key: str) -> list[Any]:
        value = self.configured(*key, default=None)
        return value if isinstance(value, list) else [] if value is None else [value]

    def as_written(self, key: tree.KeyPath) -> Key:
        """Return where the inventory has a key of the compiled config, or a variable."""
        if key[0] == "mcp_servers":
            return ("hermes_mcp_servers", *key[1:])
        if key[0] in (*self.declaration.secrets, *self.declaration.env):
            return ("hermes_secrets" if key[0] in self.declaration.secrets else "hermes_env", *key)
        return ("hermes_models",) if key == ("model",) else ("hermes_config", *key)

    def pin(self, settings: Data, reason: str | None) -> None:
        """Add policy. Without a reason, hermes_config may have these keys too, so the caller takes its values in."""
        # It stands in both files, as Hermes ignores whichever of them is broken.
        self.managed = tree.merged(self.managed, settings)
        self.set(settings, reason)

    def set(self, settings: Data, reason: str | None = None) -> None:
        """Add settings to the agent's config. Without a reason they are defaults, which hermes_config may override."""
        self.home = tree.merged(self.home, settings)
        if reason:
            self.reserved_keys |= {path: reason for path, _ in tree.leaves(settings)}

    def pin_variables(self, variables: dict[str, str], reason: str) -> None:
        self.env |= variables
        self.reserved_variables |= dict.fromkeys(variables, reason)

    def refuse(self, key: Key, message: str, kind: Kind | None = None, *, for_lack_of: str = "") -> None:
        self.problems.append(Problem(key, message, kind=kind, for_lack_of=for_lack_of))

    def warn(self, key: Key, message: str, kind: Kind | None = None, *, for_lack_of: str = "") -> None:
        self.problems.append(Problem(key, message, is_warning=True, kind=kind, for_lack_of=for_lack_of))

    def read_file(self, key: Key, name: str, *, may_be_secret: bool = False) -> LocalFile | None:
        """Return the file that a setting names, or else add the problem."""
        try:
            return self.local_files.read(name, may_be_secret=may_be_secret)
        except Unusable as unusable:
            self.problems.append(Problem(key, str(unusable), unusable.is_warning))
            return None

    def need_secret(self, key: Key, *names: str) -> None:
        """Refuse the declaration unless it has at least one of these secrets."""
        declared = self.declaration.secrets
        self.needed_secrets.update(names)
        if not declared.keys() & set(names) and not names[0].isupper():  # only key_env and token_env can be so
            advice = "names no secret in hermes_secrets. It takes the name, such as LAB_API_KEY, and not the key."
            self.refuse(key, advice, Kind.MISSING_SECRET)
        elif not declared.keys() & set(names):
            near = closest(names[0], map(str.lower, declared), cutoff=0.9)
            hint = f" Is {near.upper()} there misspelt?" if near else ""
            message = f"needs the secret {' or '.join(names)}. Add it to hermes_secrets.{hint}"
            self.refuse(key, message, Kind.MISSING_SECRET)


def config_blocks(platform: str) -> list[tree.KeyPath]:
    """Return the blocks of hermes_config in which a platform can be turned on."""
    return [(*at, platform) for at in (("platforms",), (), ("gateway",), ("gateway", "platforms"))]


def enabled_in_the_config(declaration: Declaration, platform: str) -> Key | None:
    """Return the key of hermes_config that turns a platform on, if there is one."""
    keys = ((*block, "enabled") for block in config_blocks(platform))
    return next((("hermes_config", *key) for key in keys if tree.get(declaration.config, key, None)), None)
