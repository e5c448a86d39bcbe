"""The host's name in the inventory, so that the advice that it prints can be typed as it stands."""

import re
import shlex
from dataclasses import replace

from hermesctl.base import files, log, record
from hermesctl.base.errors import Failure
from hermesctl.contract import layout
from hermesctl.contract.findings import Finding


def keep(name: str) -> None:
    if name and name != _name():
        with log.ignoring(Failure, OSError):  # on a full disk the converge has more to say than this
            files.write_record(layout.HOST_NAME, {"name": name})


def require(name: str) -> None:
    """Refuse a command that is meant for another host."""
    if _name() not in ("", name):
        raise Failure(
            f"The address of {name} leads to the host {_name()}.\nCorrect it. After a rename, run: hermes-host up"
        )


def filled_in(text: str) -> str:
    """Put the host's name into advice such as `hermes-host logs HOST`, if a converge has given one."""
    return re.sub(r"(hermes-host [a-z-]+ )HOST\b", lambda found: found[1] + shlex.quote(_name() or "HOST"), text)


def in_a_finding(found: Finding) -> Finding:
    return replace(found, message=filled_in(found.message), fix=filled_in(found.fix))


def _name() -> str:
    with log.ignoring(Failure, OSError):
        return record.value(str, layout.HOST_NAME, "name") or ""
    return ""
