"""The kinds of value for what equips the agent: packages, folders and the time zone."""

from functools import cache
from pathlib import PurePosixPath
from typing import Annotated
from zoneinfo import available_timezones

from pydantic import AfterValidator

from hermes_host.declaration.problems import closest
from hermes_host.declaration.types import matching
from hermesctl.contract import own_packages

PipPackage = Annotated[
    str, matching(own_packages.PATTERNS["pip"], "must be NAME or NAME==VERSION, with no range, URL or option.")
]
NpmPackage = Annotated[
    str, matching(own_packages.PATTERNS["npm"], "must be NAME or NAME@1.2.3, with no range, tag or URL.")
]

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
