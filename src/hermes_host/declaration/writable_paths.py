"""The kind of value in hermes_writable_paths."""

from pathlib import PurePosixPath
from typing import Annotated

from pydantic import AfterValidator

from hermes_host.declaration.types import matching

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
