"""A Hermes home's config and variables, read as Hermes reads them."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hermes_host.declaration import pins
from hermes_host.declaration.pins import releases
from hermesctl.base import envfile, files, references, tree, yamlfile
from hermesctl.base.files import Data
from hermesctl.contract import access_variables, layout
from hermesctl.contract.platforms import ONLY_AS_DECLARED

NEW_RELEASE = releases.known_to(releases.FOR_A_NEW_HOST)  # the release that `init` writes
CONFIG_VERSION = 46  # its _config_version
# That release has raised these limits, and archives skills sooner. An earlier home had these values unasked.
EARLIER_DEFAULTS = {
    ("agent", "max_turns"): 90,
    ("delegation", "max_iterations"): 50,
    ("delegation", "max_concurrent_children"): 3,
    ("curator", "stale_after_days"): 30,
    ("curator", "archive_after_days"): 90,
}
OFF = ("0", "false", "no", "off")

_ON_THE_NEW_HOST = {"HOME": str(layout.HOME), "USER": layout.USER, "HERMES_HOME": str(layout.HERMES_HOME)}
_MAX_TURNS = ("agent", "max_turns")
_ONLY_UNDER_PLATFORMS = ("enabled", "token", "api_key", "extra", "home_channel")


def is_on(value: Any) -> bool:
    return str(value).strip().lower() in access_variables.ON


def is_off(value: Any) -> bool:
    return str(value).strip().lower() in OFF


@dataclass
class Home:
    config: Data
    variables: dict[str, str]
    is_earlier: bool = False  # than the release that `init` writes. A home that does not say counts as earlier
    unresolved: list[str] = field(default_factory=list)  # variables whose value came from the old machine's environment
    paired: dict[str, list[str]] = field(default_factory=dict)
    at_the_top: list[str] = field(default_factory=list)  # variables that stood in the config

    @property
    def known(self) -> releases.Known:
        return releases.known_to(pins.PYPI_RELEASE) if self.is_earlier else NEW_RELEASE

    def get(self, *key: str) -> Any:
        """Return a setting with each ${NAME} that is known filled in, or None."""
        return self._expanded(tree.get(self.config, key, None))

    def variable(self, name: str) -> str | None:
        """Return a variable's value. One that is not known reads as a reference, which matches no id."""
        return f"${{{name}}}" if name in self.unresolved else self.variables.get(name)

    def said(self, platform: str, setting: str, variable: str = "") -> list[Any]:
        """Return each value that a platform's setting has: that of its variable first, then those in the config."""
        from_env = self.variable(variable or access_variables.variable(platform, setting))
        values = [from_env, *(self.get(*block, setting) for block in tree.platform_blocks(platform))]
        return [value for value in values if value not in (None, "")]

    def _expanded(self, value: Any) -> Any:
        if isinstance(value, list):
            return list(map(self._expanded, value))
        if isinstance(value, str):
            return references.filled(value, self.variables)
        return value


def read(path: Path) -> Home:
    """Read the home of this config.yaml. Whatever Hermes takes from several places ends up in one."""
    config = _as_json(yamlfile.read(path))
    version = config.get("_config_version")
    # The gateway also takes a variable from the top of the config, where older releases wrote the home channel.
    at_the_top = [name for name, value in config.items() if name.isupper() and isinstance(value, str | int)]
    variables = {name: str(config.pop(name)) for name in at_the_top}
    written = envfile.parse_foreign(files.read_text(path.with_name(".env")), _ON_THE_NEW_HOST)
    unresolved = [name for name, value in written.items() if value is None]
    variables = {name: value for name, value in (variables | written).items() if value}
    is_earlier = not (isinstance(version, int) and version >= CONFIG_VERSION)
    home = Home(config, variables, is_earlier, unresolved, _paired(path.parent), at_the_top=at_the_top)
    _join_platform_blocks(home)
    _spell_out_limits(home)
    _spell_out_guards(home)
    return home


def _join_platform_blocks(home: Home) -> None:
    # Every release makes a variable of this one list, though not of its twin under `gateway`.
    listed = home.get("platforms", "discord", "extra", "allow_from")
    if listed and not (home.variable("DISCORD_ALLOWED_USERS") or home.get("discord", "allow_from") is not None):
        home.variables["DISCORD_ALLOWED_USERS"] = ",".join(access_variables.ids(str(listed)))
    if isinstance(nested := tree.get(home.config, ("gateway", "platforms")), dict):
        own = {"platforms": above} if isinstance(above := home.config.get("platforms"), dict) else {}
        home.config = tree.merged(home.config, tree.merged({"platforms": nested}, own), [("gateway", "platforms")])
    # The new config may get a block at the top, and with one Hermes no longer looks for these under `platforms`.
    for name in ONLY_AS_DECLARED:
        below = tree.get(home.config, ("platforms", name))
        if isinstance(below, dict) and not isinstance(home.config.get(name), dict):
            moved = {key: below.pop(key) for key in list(below) if key not in _ONLY_UNDER_PLATFORMS}
            home.config |= {name: moved} if moved else {}


def _spell_out_limits(home: Home) -> None:
    turns = [
        home.get(*_MAX_TURNS),
        home.variables.pop("HERMES_MAX_ITERATIONS", None),
        home.config.pop("max_turns", None),
    ]
    if limits := [int(str(each)) for each in turns if re.fullmatch(r"[1-9][0-9]{0,8}", str(each))]:
        home.config = tree.merged(home.config, tree.nested(_MAX_TURNS, limits[0]))
    elif home.is_earlier:  # which has no word for "unlimited"
        home.config = tree.merged(home.config, {}, [_MAX_TURNS])
    for key, value in EARLIER_DEFAULTS.items():
        if home.is_earlier and home.get(*key) in (None, ""):
            home.config = tree.merged(home.config, tree.nested(key, value))


def _spell_out_guards(home: Home) -> None:
    backends = [home.get("terminal", "backend"), home.variables.pop("TERMINAL_ENV", None)]
    if backend := next((each for each in backends if each and each != "local"), None):
        home.config = tree.merged(home.config, {"terminal": {"backend": backend}})
    if tree.get(home.config, ("approvals", "mode")) is not tree.MISSING:
        mode = "off" if (written := home.get("approvals", "mode")) is False else str(written).strip().lower()
        home.config["approvals"]["mode"] = mode if mode in ("off", "smart") else "manual"


def _paired(folder: Path) -> dict[str, list[str]]:
    paired: dict[str, list[str]] = {}
    found = (path for name in access_variables.PAIRING_FOLDERS for path in (folder / name).glob("*-approved.json"))
    for path in sorted(found):
        paired.setdefault(path.name.removesuffix("-approved.json"), []).extend(files.read_json(path))
    return paired


def _as_json(data: Any) -> Any:
    # YAML also has dates, as values and as keys.
    if isinstance(data, dict):
        return {str(key): _as_json(value) for key, value in data.items()}
    if isinstance(data, list):
        return list(map(_as_json, data))
    return data if isinstance(data, str | int | float | None) else str(data)
