"""Settings for the agent's equipment: its toolchain, its time zone and the folders that it may write to."""

from functools import cache
from pathlib import PurePosixPath
from typing import Annotated, Any
from zoneinfo import available_timezones

from pydantic import AfterValidator, BeforeValidator

from hermes_host.declaration.problems import closest
from hermes_host.declaration.types import ArchivePin, OneOrMore, Package, Section, Url, matching, setting
from hermesctl.contract import own_packages

_ADVICE = "must be NAME, {} or {}, with a commit id of 40 digits, and no range, tag, branch, password or option."
PipPackage = Annotated[
    str,
    matching(own_packages.PATTERNS["pip"], _ADVICE.format("NAME==VERSION", "git+https://HOST/PATH@COMMIT")),
]
NpmPackage = Annotated[
    str,
    matching(own_packages.PATTERNS["npm"], _ADVICE.format("NAME@1.2.3", "git+https://HOST/PATH#COMMIT")),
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
    """[Python packages](equipment.md#python-and-npm-packages), as `NAME`, `NAME==VERSION` or `git+URL@COMMIT`."""
    npm: Annotated[list[NpmPackage], OneOrMore] = setting([], example=["prettier@3.6.2"])
    """npm packages, as `NAME`, `NAME@VERSION` or `git+URL#COMMIT`."""
    security_updates: bool = False
    """Install Debian's updates each day, with unattended-upgrades."""


@cache  # the zones are listed from the disk, and many hosts have the same one
def _a_zone(written: str) -> str:
    # Debian 13 leaves the old names, such as US/Eastern, to another package.
    areas = ("Africa", "America", "Antarctica", "Arctic", "Asia", "Atlantic", "Australia", "Etc", "Europe", "Indian")
    zones = {name for name in available_timezones() if name.partition("/")[0] in (*areas, "Pacific", "UTC")}
    if written not in zones:
        by_spelling = {name.lower(): name for name in zones}
        near = by_spelling.get(closest(written.lower(), by_spelling, cutoff=0.8) or "")
        advice = f"Did you mean {near}?" if near else "Name a city, as in America/New_York."
        raise ValueError(f"is no time zone of Debian 13. {advice}")
    return written


TimeZone = Annotated[str, AfterValidator(_a_zone)]

# The unit keeps these read-only or hides them, or the host's own programs and records are there.
_OF_THE_SYSTEM = (
    *("/bin", "/boot", "/dev", "/etc", "/home", "/lib", "/lib64", "/opt/hermes", "/proc", "/root", "/run", "/sbin"),
    *("/sys", "/tmp", "/usr", "/var/cache", "/var/lib/dpkg", "/var/lib/hermes-host", "/var/lib/prometheus"),
    *("/var/log", "/var/run", "/var/spool", "/var/tmp"),
)


def _outside_the_system(written: str) -> str:
    path = PurePosixPath(written)
    for folder in map(PurePosixPath, _OF_THE_SYSTEM):
        if path.is_relative_to(folder) or folder.is_relative_to(path):
            raise ValueError(f"is, holds or is under {folder}, which cannot be opened. Use one under /srv or /mnt.")
    return str(path)


WritablePath = Annotated[
    str,
    matching(
        r"""(/(?!\.\.?(/|$))[^/\x00-\x1f\x7f"'\\%$]{1,255}){1,30}/?""",
        "must be an absolute path such as /srv/media, with no quote, backslash, % or $.",
    ),
    AfterValidator(_outside_the_system),
]
