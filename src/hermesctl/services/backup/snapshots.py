"""This host's snapshots in the repository: what their tags say, which one a restore takes, and which may go."""

import math
import re
import shlex
import time
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from hermesctl.base.errors import BadInput, Failure
from hermesctl.base.files import Data
from hermesctl.hermes import ssh_keys
from hermesctl.services.backup.restic import Restic
from hermesctl.services.backup.state import State, when

FORMAT = 1
REGULAR, BEFORE_UPGRADE, BEFORE_RESTORE = "regular", "before-upgrade", "before-restore"
NEW_KEY = "new-key"  # a kind of its own, or it would push out the day's snapshot from before the leak
BEFORE_RETIRING = "before-retiring"  # no later snapshot has the action log that `retire` has deleted
_KEPT_OF_EACH_OTHER_KIND = 3


@dataclass(frozen=True, kw_only=True)
class Tags:
    format: int = FORMAT
    lineage: str  # its tag is `life`
    kind: str
    hermes: str  # its version number, as far as that is known
    commit: str = ""
    messages: int
    newcomer: bool = False
    serial: int = 0  # one more than that of any earlier snapshot of the host, as a clock can be wrong
    retired: str = ""  # the agent's earlier SSH keys, joined by semicolons
    on_disk: int = 0  # the bytes that its files took. A snapshot may lack this tag and the last

    def as_arguments(self) -> list[str]:
        values = vars(self) | {"newcomer": "yes" if self.newcomer else ""}
        return [
            f"--tag={'life' if name == 'lineage' else name}={value}" for name, value in values.items() if value != ""
        ]


@dataclass(frozen=True, kw_only=True)
class Snapshot(Tags):
    id: str
    at: float
    name: str
    size: int
    files: int

    @property
    def order(self) -> tuple[int, float]:
        return self.serial, self.at

    @property
    def megabytes(self) -> int:
        """Return the size rounded up, as 0 MB would look empty."""
        return math.ceil(self.size / 1e6)

    def __str__(self) -> str:
        return f"{self.id[:8]} of {when(self.at)}, with {self.messages} message{'' if self.messages == 1 else 's'}"


def listed(restic: Restic, *selection: str) -> list[Snapshot]:
    """Return the snapshots, the oldest first. Those that others have made with restic are left out."""
    found = restic("snapshots", "--no-lock", *(selection or [f"--host={restic.settings.name}"])).json() or ()
    return sorted(filter(None, map(_read, found)), key=lambda each: each.order)


def _read(entry: Data) -> Snapshot | None:
    tags, summary = dict(tag.partition("=")[::2] for tag in entry.get("tags") or ()), entry.get("summary", {})
    if not (tags.get("format", "").isdecimal() and "kind" in tags):
        return None
    return Snapshot(
        **{name: tags.get(name, "") for name in ("kind", "hermes", "commit", "retired")},
        lineage=tags.get("life", ""),
        format=int(tags["format"]),
        messages=int(tags.get("messages", 0)),
        serial=int(tags.get("serial", 0)),
        on_disk=int(tags.get("on_disk", 0)),
        newcomer="newcomer" in tags,
        id=entry["id"],
        at=datetime.fromisoformat(entry["time"]).timestamp(),
        name=entry["hostname"],
        size=summary.get("total_bytes_processed", 0),
        files=summary.get("total_files_processed", 0),
    )


def retired_keys(found: list[Snapshot]) -> list[str]:
    return [key for each in found for key in each.retired.split(";") if key]


def default(found: list[Snapshot], state: State) -> Snapshot | None:
    """Return the newest, but not an empty successor's, and not the state that the owner has just replaced."""

    def rank(each: Snapshot) -> tuple[bool, bool, bool, tuple[int, float]]:
        is_established = not each.newcomer
        return each.kind != BEFORE_RESTORE, is_established, is_established and each.lineage == state.lineage, each.order

    return max(found, key=rank, default=None)


def choose(restic: Restic, state: State, wanted: str | None) -> tuple[Snapshot, list[Snapshot]]:
    """Return the snapshot to restore, and all of this host's. One that is named may be another host's."""
    if wanted and not re.fullmatch(r"latest|[0-9a-f]{4,64}", wanted):
        raise BadInput("SNAPSHOT: must be an id from `backup --list`, such as 3f9a01c2.")
    found, settings = listed(restic), restic.settings
    if wanted and wanted != "latest":
        named = [each for each in found if each.id.startswith(wanted)] or listed(restic, wanted)
        if len(named) != 1:
            raise BadInput(
                f"{wanted} names {len(named) or 'no'} snapshots of hermes-host.\n"
                "To see them, run: hermes-host backup HOST --list"
            )
        return named[0], found
    if chosen := default(found, state):
        return chosen, found
    others = sorted({each.name for each in listed(restic, "--latest=1")})
    hint = f" It has some of {', '.join(others)}: to take those over, set hermes_backup.name." if others else ""
    raise Failure(f"{settings.repository} holds no snapshot of {settings.name}.{hint}")


def forget(restic: Restic, state: State) -> str:
    """Apply hermes_backup.keep to this lineage's snapshots. If they stay, return what the owner has to know."""

    def policy(more: int = 0) -> Iterable[str]:
        return (f"--keep-{period}={count + more}" for period, count in restic.settings.keep.items() if count)

    own = [f"--host={restic.settings.name}", f"--tag=life={state.lineage},kind={REGULAR}", "--group-by=host"]
    found = listed(restic)
    ssh_keys.retire(retired_keys(found))  # Proxmox may have put the whole host back to an earlier day
    regular = [each for each in found if (each.lineage, each.kind) == (state.lineage, REGULAR)]
    # restic goes by dates, so each snapshot of the future would take the place of a real one.
    misdated = sum(each.at > time.time() for each in regular)
    groups = restic("forget", "--dry-run", "--no-lock", *own, *policy(misdated)).json() or ()
    doomed = {each["id"] for group in groups for each in group["remove"] or ()} - {each.id for each in regular[-1:]}
    for kind in (BEFORE_UPGRADE, BEFORE_RESTORE, BEFORE_RETIRING, NEW_KEY):
        of_the_kind = [each.id for each in found if (each.lineage, each.kind) == (state.lineage, kind)]
        doomed.update(of_the_kind[:-_KEPT_OF_EACH_OTHER_KIND])
    doomed -= {state.checked}  # the later ones may all be unsound
    if not doomed:
        return ""
    restic("forget", *sorted(doomed), accept=(0, 1, 3))  # its status says nothing of an append-only server
    if staying := doomed & {each.id for each in listed(restic)}:
        return (
            f"{len(staying)} old snapshot{'s were' if len(staying) > 1 else ' was'} not forgotten, so "
            f"{restic.settings.repository} is append-only. Prune on the machine that serves it, with: "
            f"{shlex.join(['restic', '--repo', 'FOLDER', 'forget', '--prune', *own, *policy(misdated)])}"
        )
    restic("prune")
    return ""
