"""A copy of what a release may migrate, taken while the gateway is stopped. The caller acts as the agent.

auth.json is left out: an older copy would hold a spent refresh token. Skills and memory stay as they are.
"""

import shutil
import sqlite3
import time
from pathlib import Path

from hermesctl.base import files
from hermesctl.base.errors import Failure
from hermesctl.hermes import database, version
from hermesctl.hermes.agent import Agent

_SESSIONS = "sessions/sessions.json"  # it points into state.db
_PATTERNS = ("config.yaml", ".env", "cron/jobs.json", "*.db", "cron/*.db", _SESSIONS)
# What a rollback replaces. Any other database is the agent's own file, its memory or a job's notes, and stays.
DATABASES = (
    *("state.db", "kanban.db", "projects.db", "response_store.db", "runs_idempotency.db", "shared-state.db"),
    *("verification_evidence.db", "cron/executions.db", "cron/deliveries.db", _SESSIONS),
)
_KEPT = 2


def new_name(agent: Agent) -> str:
    """Return a name that sorts after all the others, even if the clock has gone back."""
    return max([time.strftime("%Y%m%d-%H%M%S"), *(f"{name}-1" for name in names(agent))])


def names(agent: Agent) -> list[str]:
    """Return the names of the copies, the oldest first."""
    return sorted(path.name for path in _folder(agent).glob("*"))


def data_of(agent: Agent, name: str) -> Path:
    return _folder(agent) / name / "before"


def release_of(agent: Agent, name: str) -> str:
    """Return the number of the release whose data the copy has. It is empty if that is not known."""
    return files.read_any_text(_folder(agent) / name / "release").strip()


def take(agent: Agent, name: str, release: str, home: Path | None = None) -> None:
    """Copy the data of the agent's home, or of another one. A copy that fails is removed."""
    remove(agent, name)
    try:
        _copy(home or agent.home, _folder(agent) / name)
        files.sync_file_system(agent.home)
        files.write(_folder(agent) / name / "release", release)
    except BaseException:
        remove(agent, name)
        raise


def remove(agent: Agent, name: str) -> None:
    shutil.rmtree(_folder(agent) / name, ignore_errors=True)


def _copy(home: Path, folder: Path) -> None:
    for path in _data_in(home):
        copy = folder / "before" / path
        if path.suffix != ".db":
            files.write(copy, (home / path).read_bytes())
            continue
        try:
            database.copy(home / path, copy)
        except sqlite3.Error as error:
            raise Failure(f"{home / path} cannot be copied ({error}).") from None


def restore(agent: Agent, name: str, patterns: tuple[str, ...] = _PATTERNS) -> Path:
    """Put a copy back, and return the folder with what it has replaced. After a kill it can be run again."""
    before, replaced = _folder(agent) / name / "before", _folder(agent) / name / "replaced"
    for path in _data_in(agent.home, patterns):
        for part in (path, Path(f"{path}-wal"), Path(f"{path}-shm")):
            live, aside = agent.home / part, replaced / part
            if live.exists() and not aside.exists():
                aside.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(live, aside)
            if path.suffix == ".db" and (part != path or not (before / path).exists()):
                live.unlink(missing_ok=True)
    files.sync_file_system(agent.home)
    for path in _data_in(before, patterns):
        draft = (agent.home / path).resolve().with_name(f".{path.name}.tmp")
        shutil.copy(before / path, draft)
        draft.chmod(0o600)
        draft.replace((agent.home / path).resolve())
    files.sync_file_system(agent.home)  # the journal goes next
    return replaced


def prune(agent: Agent) -> None:
    """Keep the last copies, and the last one of an earlier release, which a rollback needs."""
    found, here = names(agent), version.in_use()[0]
    earlier = [name for name in found if version.is_later(here, release_of(agent, name))]
    for name in set(found[:-_KEPT]) - set(earlier[-1:]):
        remove(agent, name)


def _folder(agent: Agent) -> Path:
    return agent.state_dir / "snapshots"


def _data_in(folder: Path, patterns: tuple[str, ...] = _PATTERNS) -> list[Path]:
    return [path.relative_to(folder) for pattern in patterns for path in folder.glob(pattern) if path.is_file()]
