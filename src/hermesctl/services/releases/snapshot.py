"""A copy of what a release may migrate, taken while the gateway is stopped. The caller acts as the agent.

auth.json is left out: an older copy would hold a spent refresh token. Skills and memory stay as they are.
"""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from hermesctl.base import files
from hermesctl.base.errors import Failure
from hermesctl.hermes import database
from hermesctl.hermes.agent import Agent

_PATTERNS = ("config.yaml", ".env", "*.db", "cron/*.db", "cron/jobs.json", "sessions/sessions.json")
_KEPT = 2


def take(agent: Agent, name: str) -> None:
    folder = _folder(agent) / name
    shutil.rmtree(folder, ignore_errors=True)
    for path in _data_in(agent.home):
        copy = folder / "before" / path
        copy.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix != ".db":
            files.write(copy, (agent.home / path).read_bytes())
            continue
        try:
            with database.reading(agent.home / path) as source, closing(sqlite3.connect(copy)) as target:
                source.backup(target)
        except sqlite3.Error as error:
            raise Failure(f"{agent.home / path} cannot be copied ({error}).") from None


def restore(agent: Agent, name: str) -> Path:
    """Gives the folder that holds what was replaced. After a kill it can be run again."""
    before, replaced = _folder(agent) / name / "before", _folder(agent) / name / "replaced"
    for path in _data_in(agent.home):
        for part in (path, Path(f"{path}-wal"), Path(f"{path}-shm")):
            live, aside = agent.home / part, replaced / part
            if live.exists() and not aside.exists():
                aside.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(live, aside)
            if path.suffix == ".db" and (part != path or not (before / path).exists()):
                live.unlink(missing_ok=True)
    for path in _data_in(before):
        draft = (agent.home / path).resolve().with_name(f".{path.name}.tmp")
        shutil.copy(before / path, draft)
        draft.chmod(0o600)
        draft.replace((agent.home / path).resolve())
    return replaced


def prune(agent: Agent) -> None:
    for folder in sorted(_folder(agent).glob("*"))[:-_KEPT]:
        shutil.rmtree(folder)


def _folder(agent: Agent) -> Path:
    return agent.state_dir / "snapshots"


def _data_in(folder: Path) -> list[Path]:
    return [path.relative_to(folder) for pattern in _PATTERNS for path in folder.glob(pattern) if path.is_file()]
