"""The search of the chat history, the logs and the brain for the values of the current secrets."""

import bz2
import gzip
import lzma
import os
import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from hermesctl.audit.context import AuditContext
from hermesctl.base import process
from hermesctl.base.errors import BadInput, Failure
from hermesctl.contract import actions
from hermesctl.contract.findings import Finding, finding, some
from hermesctl.hermes import database
from hermesctl.hermes.agent import Agent
from hermesctl.services.actions import store
from hermesctl.services.git import working_copy
from hermesctl.services.git.repo import Repo
from hermesctl.services.leaks import Secrets, chunks

_HISTORY, _LOGS, _BRAIN = "the chat history", "the logs", "the brain"
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_UNREADABLE = (Failure, OSError, EOFError, sqlite3.Error, zlib.error, lzma.LZMAError)
_MOST_PLACES = 5
_TABLES = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0 AND name NOT LIKE '%fts%'"
_LITTLE_MEMORY = [
    word
    for name in ("packedGitLimit", "deltaBaseCacheLimit", "bigFileThreshold")
    for word in ("-c", f"core.{name}=16m")
]


def leaks(context: AuditContext) -> Iterator[Finding]:
    search, home = _Search(agent := context.agent), context.home
    with agent.acting():
        search.rows(home / "state.db")
        search.files(_HISTORY, [*home.glob("state.db*"), home / "sessions", home / ".hermes_history"])
        search.files(_LOGS, [home / "logs", home / "cron/output"])
        search.brain()
    if agent.is_hosted and os.geteuid() == 0:
        search.journal("the journal")
        search.journal("the action log", f"--namespace={actions.NAMESPACE}")
        if spared := store.spared():
            search.journal("the action log", *(f"--file={path}" for path in spared))
    elif agent.is_hosted:
        yield finding("audit.incomplete", "Only root can search the journal, and for root's own secrets.", warns=True)
    for (name, area), places in sorted(search.found.items()):
        more = " and elsewhere" if places[_MOST_PLACES:] else ""
        yield finding("secrets.leaked", f"The value of {name} is in {area}: {', '.join(places[:_MOST_PLACES])}{more}.")
    if search.unread:
        yield finding("audit.incomplete", f"Not searched for secrets: {some(search.unread)}.", about="leaks")
    message = f"Secrets that were searched for: {len(search.secrets.names)}."
    message += f" Too short or too plain to tell: {some(plain)}." if (plain := search.secrets.too_plain) else ""
    yield finding("secrets.searched", message + ("" if agent.is_hosted else " The journal was not searched."))


class _Search:
    def __init__(self, agent: Agent) -> None:
        self.agent, self.secrets = agent, Secrets(agent)
        self.found = defaultdict[tuple[str, str], list[str]](list)  # the first places, by secret and area
        self.unread: list[str] = []

    def rows(self, path: Path) -> None:
        """Search the rows too, as the file holds a long text in pieces."""
        with self._reading(path):
            if path.is_file():
                with database.reading(path.resolve()) as history:
                    history.text_factory = bytes
                    for (table,) in history.execute(_TABLES).fetchall():
                        self._table(history, table.decode(errors="replace"))

    def _table(self, history: sqlite3.Connection, table: str) -> None:
        rows = history.execute('SELECT * FROM "{}"'.format(table.replace('"', '""')))
        columns = [column[0] for column in rows.description]
        for row in rows:
            if names := self.secrets.within([b"\0".join(each for each in row if isinstance(each, bytes))]):
                session = dict(zip(columns, row, strict=True)).get("session_id")
                where = f"session {session.decode(errors='replace')}" if isinstance(session, bytes) else table
                self._note(names, _HISTORY, f"state.db ({where})")

    def files(self, area: str, paths: Iterable[Path]) -> None:
        for path in paths:
            with self._reading(path):
                if path.is_dir():
                    # A link may lead to where a secret belongs, or in a circle.
                    below = (each for each in path.iterdir() if each.name != ".git")
                    self.files(area, (each for each in below if not each.is_symlink() or _is_moved(area, each)))
                elif path.is_file():
                    if path.suffix in (".zst", ".zip") and area != _BRAIN:
                        raise Failure("unpack it, or delete it")
                    with _OPENERS.get(path.suffix, open)(path, "rb") as stream:
                        self._note(self.secrets.within(chunks(stream)), area, str(path))

    def brain(self) -> None:
        home, path = self.agent.home, None
        with suppress(BadInput):  # it has no repository
            path = working_copy.brain_of(self.agent)
        # A repository that holds the whole home also holds the files in which the secrets belong.
        whole = [path.resolve()] if path and not home.resolve().is_relative_to(path.resolve()) else []
        parts = [(home / name).resolve() for name in ("SOUL.md", "memories", "skills", "scripts")]
        self.files(_BRAIN, [*whole, *(each for each in parts if not any(map(each.is_relative_to, whole)))])
        if path:
            with self._reading(f"the git history of {path}"):
                self._objects(Repo(path, self.agent.environment()))

    def _objects(self, git: Repo) -> None:
        """Search each object: those of all branches and stashes, and those that no commit leads to any more."""
        command = [
            "git",
            f"--git-dir={git.git_dir}",
            *_LITTLE_MEMORY,
            "cat-file",
            "--batch-all-objects",
            "--batch",
            "--unordered",
        ]
        with process.streaming(command, self.agent.environment()) as stream:
            for header in stream:
                name, kind, *size = header.decode().split()
                if not size:
                    raise Failure(f"the object {name} is damaged")
                found = self.secrets.within(chunks(stream, int(size[0]) + 1))
                if any(len(self.found[each, _BRAIN]) <= _MOST_PLACES for each in found):
                    self._note(found, _BRAIN, _place_of(git, name, kind))
        if (git.git_dir / "shallow").exists():
            raise Failure("the clone is shallow")

    def journal(self, name: str, *options: str) -> None:
        with (
            self._reading(name),
            process.streaming(["journalctl", "--quiet", "--all", "--output=cat", *options]) as text,
        ):
            self._note(self.secrets.within(chunks(text)), _LOGS, name)

    def _note(self, names: set[str], area: str, place: str) -> None:
        for places in (self.found[name, area] for name in names):
            if place not in places and len(places) <= _MOST_PLACES:
                places.append(place)

    @contextmanager
    def _reading(self, place: object) -> Iterator[None]:
        try:
            with suppress(FileNotFoundError):  # a log was rotated, or there is none
                yield
        except _UNREADABLE as error:
            self.unread.append(f"{place} ({getattr(error, 'strerror', None) or error})")


def _is_moved(area: str, link: Path) -> bool:
    """Return whether a link stands for a log or a session that was moved elsewhere."""
    return area != _BRAIN and not (link.is_dir() and link.parent.resolve().is_relative_to(link.resolve()))


def _place_of(git: Repo, name: str, kind: str) -> str:
    options = ("--all", "--reflog", "--reverse", "--format=%h", "--name-only", f"--find-object={name}")
    match git.attempt("log", *options).stdout.split("\n") if kind == "blob" else []:
        case [commit, "", path, *_]:
            return f"{path} in the git commit {commit}"
    return f"the git {kind} {name[:12]}"
