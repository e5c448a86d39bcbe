"""The agent under audit, and what is read once for all checks."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from hermesctl import bridge
from hermesctl.base import envfile, tree, yamlfile
from hermesctl.base.errors import BadInput, Failure
from hermesctl.base.files import Data
from hermesctl.contract import chain, providers
from hermesctl.contract.platforms import PLATFORMS
from hermesctl.hermes.agent import Agent

WATCHED_VARIABLES = (
    "HERMES_YOLO_MODE",
    *(
        f"{name.upper()}_{ending}"
        for name in ("gateway", *PLATFORMS)
        for ending in ("ALLOW_ALL_USERS", "ALLOWED_USERS")
    ),
)


class Subject:
    def __init__(self, agent: Agent, posture: str | None) -> None:
        self.agent, self.home = agent, agent.home
        self.declared = agent.declared.config()
        self.posture = posture or (self.declared.posture if self.declared else None)
        self.config_files = (agent.config_file, agent.managed_dir / "config.yaml")
        self.syntax_errors: list[str] = []
        with agent.acting():
            self.config, self.managed = (self._parsed(path) for path in self.config_files)
        self.starting_servers: Callable[[], Data] | None = None
        self._answer: Data | Failure | None = None
        platforms = [*agent.declared.platforms(), *(self.declared.toolsets if self.declared else ())]
        with agent.acting(), suppress(Failure, OSError):
            platforms += [name for name, row in PLATFORMS.items() if row.token in self.variables]
        # Finding the admins imports every chat library, and only guests are kept out by them.
        request = {"platforms": platforms, "variables": WATCHED_VARIABLES, "access": self.posture == "guests"}
        request["providers"] = [route.provider for route in chain.of(self.merged) if self._may_vary(route.provider)]
        request["plugins"] = bool(self.declared and self.declared.plugins)
        try:
            self._wait = bridge.begin(agent, "effective", request)  # it works while the other checks run
        except Failure as failure:
            self._answer = failure

    @property
    def hermes(self) -> Data:
        """What `bridge.effective` found."""
        try:
            self._answer = self._answer or self._wait()
        except Failure as failure:
            self._answer = failure
        if isinstance(self._answer, Failure):
            raise self._answer
        return self._answer

    @cached_property
    def merged(self) -> Data:
        return tree.merged(self.config, self.managed)

    @cached_property
    def own_variables(self) -> dict[str, str]:
        return envfile.read(self.home / ".env")

    @cached_property
    def variables(self) -> dict[str, str]:
        return self.agent.environment() | self.agent.variables()

    def provider(self, name: str) -> str | None:
        """The built-in provider that a name in the chain stands for, in this release."""
        if self._may_vary(name):
            return self.hermes["providers"][name]  # type: ignore[no-any-return]
        return name if name in providers.IN_EVERY_RELEASE else None

    def as_read(self, config: Data) -> Data:
        """With the lists that Hermes makes of text."""
        for key, names in self.hermes["lists_in_text"]:
            if tree.get(config, key) == tree.get(self.merged, key):
                config = tree.merged(config, tree.nested(key, names))
        return config

    def section(self, *path: str) -> Data:
        found = tree.get(self.merged, path)
        return found if isinstance(found, dict) else {}

    def servers(self) -> Data:
        listed = self.section("mcp_servers").items()
        return {name: entry for name, entry in listed if isinstance(entry, dict) and entry.get("enabled", True)}

    def _may_vary(self, provider: str) -> bool:
        is_own = provider in ("auto", "custom") or chain.named_endpoint(self.merged, provider) is not None
        return not is_own and provider not in providers.IN_EVERY_RELEASE

    def _parsed(self, path: Path) -> Data:
        try:
            return yamlfile.read(path)
        except (BadInput, OSError) as error:
            self.syntax_errors += str(error).splitlines()
            return {}
