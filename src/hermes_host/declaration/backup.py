"""Settings for backups."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from hermes_host.declaration.types import Line, Name, Section, Variable, matching, setting

_DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_Count = Annotated[int, Field(ge=0, le=9999, strict=True)]
_Repository = Annotated[
    str,
    matching(
        r"(/|(rest|sftp|s3|b2|azure|gs|swift|rclone):|local:/|\$\{\w+\})[^\x00-\x1f]{0,1000}",
        "must be a restic repository, such as rest:https://HOST/NAME, sftp:USER@HOST:PATH, s3:HOST/BUCKET or /PATH.",
    ),
]


def _not_a_number(value: Any) -> Any:
    if isinstance(value, int | float):
        raise ValueError('reads as a number. Put the time in quotes, such as "13:30".')
    return value


def _as_systemd_has_it(written: str) -> str:
    if written.strip().lower() == "hourly":
        return "hourly"
    found = re.fullmatch(r"(?:(\w{3})\w{0,6} +)?([01]?\d|2[0-3]):([0-5]\d)", written.strip())
    if not found or (found[1] or _DAYS[0]).title() not in _DAYS:
        raise ValueError('must be a time such as "03:30", a weekday and a time such as "Sun 03:30", or hourly.')
    return f"{(found[1] or '').title()} {int(found[2]):02}:{found[3]}".strip()


class Keep(Section):
    """How many snapshots stay: the last of each of so many hours, days, weeks, months and years."""

    hourly: _Count = setting(0, example=24)
    """Of hours."""
    daily: _Count = setting(7, example=14)
    """Of days."""
    weekly: _Count = setting(4, example=8)
    """Of weeks."""
    monthly: _Count = setting(6, example=12)
    """Of months."""
    yearly: _Count = setting(0, example=2)
    """Of years."""


class Backup(Section):
    """[Backups](backups.md) of the agent's home, with restic. They need the secret `RESTIC_PASSWORD`."""

    repository: _Repository = setting(example="rest:https://backup.example/hermes")
    """Any repository of restic. It is made if it is not there. Write a secret as `${NAME}`."""
    schedule: Annotated[str, BeforeValidator(_not_a_number), AfterValidator(_as_systemd_has_it)] = setting(
        "03:30", example="Sun 03:30"
    )
    """A time on the host's clock, a weekday and a time such as `Sun 03:30`, or `hourly`."""
    keep: Keep = Keep()
    name: Name | None = setting(None, example="old-name")
    """What this host is called in the repository. The default is its name in the inventory."""
    env: dict[Variable, Line] = setting({}, example={"AWS_ACCESS_KEY_ID": "${BACKUP_KEY_ID}"})
    """Further variables for restic, which the agent does not get. Write a secret as `${NAME}`."""
