"""The agent's SSH key in the backups. Each snapshot names the keys that were retired before it."""

from pathlib import Path

from hermesctl.contract import layout
from hermesctl.hermes import ssh_keys
from hermesctl.hermes.agent import Agent
from hermesctl.services.backup import snapshots, state
from hermesctl.services.backup.restic import Restic
from hermesctl.services.backup.snapshots import Snapshot


def is_before_a_rotation(snapshot: Snapshot, found: list[Snapshot]) -> bool:
    """Return whether the snapshot's key is out of date, even if no record has that very key."""
    return not {*ssh_keys.read().retired, *snapshots.retired_keys(found)} <= {*snapshots.retired_keys([snapshot])}


def newest(hosted: Agent, restic: Restic, found: list[Snapshot]) -> tuple[str, bytes]:
    """Return the id of the snapshot that has the present key, and the key. Both are empty if none has it."""
    ssh_keys.retire(snapshots.retired_keys(found))
    if chosen := snapshots.default([each for each in found if not is_before_a_rotation(each, [])], state.read()):
        path = f"/{hosted.ssh_key.relative_to(layout.HOME.parent)}"
        dumped = restic("dump", "--no-lock", chosen.id, path, accept=(0, 1))
        if not dumped.status and dumped.output and ssh_keys.public(dumped.output) not in ssh_keys.read().retired:
            return chosen.id, dumped.output
    return "", b""


def in_place_of(hosted: Agent, restic: Restic, snapshot: Snapshot, home: Path) -> bytes | None:
    """Return the key for a restored home, which is empty if there is none, or None if the snapshot's own will do."""
    found = snapshots.listed(restic, f"--host={snapshot.name}")
    ssh_keys.retire(snapshots.retired_keys(found))
    with hosted.acting():
        live, its_own = (
            ssh_keys.content(each / hosted.ssh_key.relative_to(layout.HOME)) for each in (layout.HOME, home)
        )
    if not ssh_keys.read().retired or (ssh_keys.is_usable(its_own) and not is_before_a_rotation(snapshot, [])):
        return None
    return live if ssh_keys.is_usable(live) else newest(hosted, restic, found)[1]
