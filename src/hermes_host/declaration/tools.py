"""Settings for the agent's toolchain."""

from typing import Annotated, Any

from pydantic import BeforeValidator

from hermes_host.declaration.types import (
    ArchivePin,
    OneOrMore,
    Package,
    Section,
    Url,
    matching,
    setting,
)
from hermesctl.contract import own_packages

PipPackage = Annotated[
    str, matching(own_packages.PATTERNS["pip"], "must be NAME or NAME==VERSION, with no range, URL or option.")
]
NpmPackage = Annotated[
    str, matching(own_packages.PATTERNS["npm"], "must be NAME or NAME@1.2.3, with no range, tag or URL.")
]


def _true_is_the_built_in_pin(value: Any) -> Any:
    return value if isinstance(value, bool) else ArchivePin.model_validate(value)


Archive = Annotated[bool | ArchivePin, BeforeValidator(_true_is_the_built_in_pin)]


class Tools(Section):
    """The agent's toolchain. Turning a tool off uninstalls it. git and curl are always there."""

    node: bool = True
    """Node.js and npm."""
    ripgrep: bool = True
    """`rg`, which Hermes searches files with."""
    ffmpeg: bool = True
    """For converting audio and video. Voice messages also need [speech to text](equipment.md#voice-messages)."""
    jq: bool = True
    """`jq`."""
    fd: bool = True
    """`fd`."""
    ansible: bool = True
    """ansible-core."""
    browser: bool = False
    """Chromium and agent-browser, for Hermes' own browser toolset."""
    tofu: Archive = True
    """OpenTofu, from its vendor's archive."""
    fj: Archive = True
    """The Forgejo CLI, from its vendor's archive."""
    tirith: Archive = True
    """The command scanner of Hermes up to 0.21, from its vendor's archive. `false` turns scanning off."""
    mirror: Url | None = setting(None, example="https://mirror.example/archives")
    """Fetch vendors' archives from `MIRROR/FILE_NAME`. The checksums still apply."""
    packages: list[Package] = setting([], example=["dnsutils"])
    """Further Debian packages."""
    pip: Annotated[list[PipPackage], OneOrMore] = setting([], example=["humanize==4.12.3"])
    """[Python packages](equipment.md#python-and-npm-packages), as `NAME` or `NAME==VERSION`."""
    npm: Annotated[list[NpmPackage], OneOrMore] = setting([], example=["prettier@3.6.2"])
    """npm packages, as `NAME` or `NAME@VERSION`."""
    security_updates: bool = False
    """Install Debian's updates each day, with unattended-upgrades."""
