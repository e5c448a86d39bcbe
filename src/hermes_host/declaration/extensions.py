"""Settings for plugins, and for Swamp, which is one."""

from typing import Annotated, Any, Literal

from hermes_host.declaration import pins
from hermes_host.declaration.types import (
    ArchivePin,
    BareOff,
    Commit,
    GitUrl,
    Name,
    OneOrMore,
    Section,
    Subfolder,
    Text,
    matching,
    setting,
)
from hermesctl.contract.platforms import API, PLATFORMS

Place: Any = Literal[*PLATFORMS, API, "cron", "cli"]  # mypy cannot read a Literal that is computed


class Plugin(Section):
    """A Hermes plugin from git. Its NAME is the `name` in its plugin.yaml."""

    repo: GitUrl = setting(example="https://forge.example/me/weather.git")
    """Its repository."""
    commit: Commit = setting(example="0123456789abcdef0123456789abcdef01234567")
    """The full commit id."""
    folder: Subfolder | None = setting(None, example="plugin")
    """The subfolder that holds plugin.yaml."""
    toolsets: Annotated[list[Name], OneOrMore] | None = setting(None, example=["forecast"])
    """The toolsets that it registers. The default is its name. If that is wrong, the run says what to write."""
    platforms: Annotated[list[Place], OneOrMore] | None = setting(None, example=["telegram"])
    """Where its tools are offered: a chat platform, `api_server`, `cron` or `cli`. The default is the CLI and,
    except under `guests`, chat. Its hooks run everywhere."""


class Swamp(Section):
    """The agent acts through Swamp, which can run any command. `{}` turns it on. It needs `SWAMP_API_KEY`."""

    policy: Annotated[Literal["off", "audit", "strict"], BareOff] = setting("strict", example="strict")
    """The plugin's policy mode."""
    extensions: dict[
        Annotated[str, matching(r"@[\w-]+(/[\w-]+)+", "must be like @namespace/name.")],
        Annotated[Text, matching(r"\d[\w.-]*", "must be an exact version, in quotes.")],
    ] = setting({}, example={"@example/browser": "2026.08.01.1"})
    """Extensions to pull, each with its version."""
    cli: ArchivePin | None = None
    """Another release of the CLI than the built-in pin."""
    plugin_repo: GitUrl = setting(pins.SWAMP_PLUGIN_REPO, example="https://forge.example/me/swamp-first-hermes")
    """The repository of swamp_first_hermes."""
    plugin_commit: Commit = setting(pins.SWAMP_PLUGIN_COMMIT, example="0123456789abcdef0123456789abcdef01234567")
    """Its commit."""
