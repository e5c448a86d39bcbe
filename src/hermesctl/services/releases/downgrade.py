"""No release runs on data that a later one has migrated. An older one comes only with its own data, by a rollback."""

import re
import sqlite3
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from hermesctl.base import files, log, typed
from hermesctl.base.errors import Failure, Refusal
from hermesctl.base.versions import numbers
from hermesctl.contract import layout
from hermesctl.contract.desired import Release
from hermesctl.hermes import database, records, version
from hermesctl.hermes.agent import Agent
from hermesctl.services.releases import build, snapshot
from hermesctl.services.store import checkout

_CONSENT_SECONDS = 3600


@dataclass(frozen=True)
class Level:
    """How new a release is, or the data that it wrote. What is not known is empty."""

    number: str = ""
    schema: int = 0  # of the chat history. It also tells apart commits that have the same number, or none

    def is_later_than(self, other: "Level") -> bool:
        return version.is_later(self.number, other.number) or self.schema > other.schema > 0


@dataclass(frozen=True)
class _Consent:
    to: str  # the id of the older release
    copy: str
    at: float  # by the monotonic clock


def check(hosted: Agent, desired: Release, *, may_fetch: bool = False) -> str | None:
    """Refuse a release that is older than the data, unless a rollback is under way. Return that rollback's copy."""
    if not is_older(hosted, desired, may_fetch=may_fetch):
        return None
    consent = records.load(_Consent, layout.ROLLBACK_CONSENT)
    if consent and consent.to == build.place_of(desired).name and 0 <= time.monotonic() - consent.at < _CONSENT_SECONDS:
        with hosted.acting():
            if fits(hosted, consent.copy, level_of(desired)):
                return consent.copy
    refusal = f"Refused: Hermes {desired.version} is older than this host's data, and databases do not go back.\n"
    if not records.is_installed():
        raise Refusal(f"{refusal}Set hermes_version to the release that last used {hosted.home}.")
    number, commit = version.in_use()
    raise Refusal(
        f"{refusal}To stay, set `{f'hermes_commit: {commit}' if commit else f'hermes_version: {number}'}`. "
        "To go back, with the databases from before the upgrade, run: hermes-host rollback HOST"
    )


def is_older(hosted: Agent, desired: Release, *, may_fetch: bool = False) -> bool:
    """Return whether the release is older than the data. A commit is known once it is built, or with `may_fetch`."""
    here = records.load(records.InstalledRelease, layout.RELEASE_RECORD)
    # An upgrade that was cut short is finished or rolled back first, each with its own data.
    journal = records.load(records.Upgrade, layout.UPGRADE_JOURNAL)
    if build.place_of(desired).name in (here and here.id, journal and journal.to, journal and journal.earlier.id):
        return False
    with hosted.acting():
        schema = _schema_of_the_history(hosted.home)
    return Level(version.in_use()[0] if here else "", schema).is_later_than(level_of(desired, may_fetch=may_fetch))


def level_of(desired: Release, *, may_fetch: bool = False) -> Level:
    number, place = desired.version if version.is_a_number(desired.version) else "", build.place_of(desired)
    for code in (place / "src", *place.glob("lib/*/site-packages")):
        if (level := _level_of_the_code(code, number)).schema:
            return level
    if may_fetch and not number:
        # If the commit cannot be had, the task that builds it says why.
        with log.ignoring(Failure), tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
            checkout.fetch("Hermes", desired.repo, desired.commit, Path(scratch))
            return _level_of_the_code(Path(scratch), number)
    return Level(number)


def fits(hosted: Agent, copy: str, release: Level) -> bool:
    """Return whether the release is known to be no older than this copy of the data. The caller acts as the agent."""
    data = snapshot.data_of(hosted, copy)
    level = Level(snapshot.release_of(hosted, copy), _schema_of_the_history(data))
    is_known = (level.schema and release.schema) or all(any(numbers(each.number)) for each in (level, release))
    return bool(is_known) and data.is_dir() and not level.is_later_than(release)


def allow(desired: Release, copy: str) -> None:
    """Let the next converge to this release put that copy of the databases in place."""
    consent = _Consent(build.place_of(desired).name, copy, time.monotonic())
    files.write_record(layout.ROLLBACK_CONSENT, typed.dump(consent))


def _level_of_the_code(code: Path, number: str) -> Level:
    """Read the level from the source, as the release may not be installed."""
    texts = "\n".join(map(files.read_any_text, code.glob("hermes_state*.py")))
    schema = re.search(r"^SCHEMA_VERSION\b[^=\n]*= *(\d+)", texts, re.MULTILINE)
    return Level(number or version.of_the_source(code), int(schema[1]) if schema else 0)


def _schema_of_the_history(home: Path) -> int:
    with log.ignoring(sqlite3.Error, ValueError), database.reading(home / "state.db") as history:
        return int(history.execute("SELECT max(version) FROM schema_version").fetchone()[0] or 0)
    return 0
