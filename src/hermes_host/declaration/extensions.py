"""Settings for plugins, and for Swamp, which is one."""

from typing import TYPE_CHECKING, Annotated, Literal

from hermes_host.declaration import pins
from hermes_host.declaration.types import ArchivePin, BareOff, Commit, GitUrl, Name, OneOrMore, Section, Text, matching
from hermesctl.contract.platforms import API, PLATFORMS

if TYPE_CHECKING:  # mypy cannot read a Literal that is computed
    Place = str
else:
    Place = Literal[*PLATFORMS, API, "cron", "cli"]


class Plugin(Section):
    """A Hermes plugin from git. Its NAME is the `name` in its plugin.yaml."""

    repo: GitUrl
    """Its repository."""
    commit: Commit
    """The full commit id."""
    folder: Annotated[str, matching(r"\w[\w.-]*(/\w[\w.-]*)*", "must be a folder inside the repository.")] | None = None
    """The subfolder that holds plugin.yaml."""
    toolsets: Annotated[list[Name], OneOrMore] | None = None
    """The toolsets that it registers. The default is its name. If that is wrong, the run says what to write."""
    platforms: Annotated[list[Place], OneOrMore] | None = None
    """Where its tools are offered: a chat platform, `api_server`, `cron` or `cli`. The default is the CLI and,
    except under `guests`, chat. Its hooks run everywhere."""


class Swamp(Section):
    """The agent acts through Swamp, which can run any command. `{}` turns it on. It needs `SWAMP_API_KEY`."""

    policy: Annotated[Literal["off", "audit", "strict"], BareOff] = "strict"
    """The plugin's policy mode."""
    extensions: dict[
        Annotated[str, matching(r"@[\w-]+(/[\w-]+)+", "must be like @namespace/name.")],
        Annotated[Text, matching(r"\d[\w.-]*", "must be an exact version, in quotes.")],
    ] = {}
    """Extensions to pull, each with its version."""
    cli: ArchivePin | None = None
    """Another release of the CLI than the built-in pin."""
    plugin_repo: GitUrl = pins.SWAMP_PLUGIN_REPO
    """The repository of swamp_first_hermes."""
    plugin_commit: Commit = pins.SWAMP_PLUGIN_COMMIT
    """Its commit."""
