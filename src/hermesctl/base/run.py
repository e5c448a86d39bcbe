"""One pass of a reconciler, which looks first and changes only what differs."""

import logging
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import Enum, StrEnum, auto
from pathlib import Path
from typing import Self

from hermesctl.base import files, redact
from hermesctl.base.files import Data


class Loaded(StrEnum):
    """What the gateway reads only when it starts. The values are the keys of a running gateway's digest."""

    RELEASE = "the release"
    UNIT = "the unit"
    POLICY = "the policy"
    SETTINGS = "the settings"
    VARIABLES = "the secrets or variables"
    SKILLS = "the declared skills"
    PLUGINS = "the plugins"
    SERVERS = "the MCP servers"
    CAS = "the trusted CAs"
    FILES = "the declared files"  # which an MCP server may read when it starts


class Proof(Enum):
    """What a reconciler can have the audit prove before it goes on."""

    HOST = auto()
    PLUGINS = auto()
    GATE = auto()  # that the launcher will start the gateway


class Level(StrEnum):
    """Where a note is shown."""

    DETAIL = auto()  # in the summary of a converge that has changed something
    INFO = auto()  # in the summary of each converge
    NOTICE = auto()  # in the preview too
    WARNING = auto()


@dataclass(frozen=True)
class Note:
    text: str
    level: Level = Level.INFO
    is_a_difference: bool = False  # the host is not as declared, though the converge changes nothing about it

    def __str__(self) -> str:
        return f"Warning: {self.text}" if self.level is Level.WARNING else self.text


@dataclass(frozen=True)
class Change:
    what: str  # it follows "A converge would"
    before: str = ""
    after: str = ""
    is_drift: bool = True  # false for upkeep that makes no difference to the agent
    keys: list[str] = field(default_factory=list)  # the settings that differ, for the audit, which shows no diff
    restarts: bool = False  # whether it stops or starts the gateway
    mends: str = ""  # the id of the finding by which the monitor reports this fault itself
    role: str = ""
    resource: str = ""  # its name in the role's list, or that of the engine's own step

    @classmethod
    def of_settings(cls, what: str, before: Data, after: Data, *, is_drift: bool = True) -> "Change":
        from hermesctl.base import yamlfile  # slow to import, and most commands need none

        old, new = (yamlfile.dump(each) if each else "" for each in (before, after))
        return cls(what, old, new, is_drift, list(after))


def _no_audit(proof: Proof) -> None:
    raise RuntimeError(f"This run has no audit to give {proof}.")


@dataclass
class Run:
    check: bool = False
    is_by_ssh: bool = False
    secrets: dict[str, str] = field(default_factory=dict)
    prove: Callable[[Proof], None] = _no_audit  # raises a Failure
    changes: list[Change] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)  # for the summary at the end of a converge
    provisional: list[Note] = field(default_factory=list)  # those of them that a rollback would make untrue
    reloads: list[Loaded] = field(default_factory=list)  # what this converge changes, or would
    has_fresh_apt_lists: bool = False
    may_probe: bool = True
    proved: list[str] = field(default_factory=list)  # the slots and platforms that this converge has dealt with
    rights_will_change: bool = False  # the gateway's are the old ones, and the declaration has others
    has_stale_records: bool = False  # found by a check: the reconciler has to run, though it will show no change
    progress: Callable[[str, str], None] = lambda step, what: None
    step_name: str = ""  # after a failure, that of the step which has failed

    @contextmanager
    def step(
        self, name: str, role: str = "", secrets: Iterable[str] = (), *, announces: bool = False
    ) -> Iterator[Self]:
        """Yield a run that has only these secrets and its own changes, which then join ours under this name."""
        self.step_name = name
        own = replace(self, changes=[], secrets={each: self.secrets[each] for each in secrets})
        if announces:
            self.progress(name, "")
        elif not self.check:
            logging.getLogger(__name__).info("%s", name)
        try:
            yield own
        finally:
            self.changes += [replace(change, role=role, resource=name) for change in own.changes]
            self.has_fresh_apt_lists, self.rights_will_change = own.has_fresh_apt_lists, own.rights_will_change
        self.step_name = ""

    def change(self, what: str, before: str = "", after: str = "", *, is_drift: bool = True) -> bool:
        """Report a difference, and say whether to mend it."""
        return self.report(Change(what, before, after, is_drift))

    def note(
        self, *texts: str, level: Level = Level.INFO, is_provisional: bool = False, is_a_difference: bool = False
    ) -> None:
        notes = [Note(text, level, is_a_difference) for text in texts]
        self.notes += notes
        self.provisional += notes if is_provisional else []

    def warn(self, text: str) -> None:
        self.note(text, level=Level.WARNING)

    def report(self, change: Change) -> bool:
        self.changes.append(
            replace(change, before=redact.for_diffs(change.before), after=redact.for_diffs(change.after))
        )
        if not self.check:
            self.progress(self.step_name, change.what)
        return not self.check

    def keep(self, path: Path, record: Data, mode: int = 0o644, group: int = -1) -> None:
        """Write a record, which is not shown as a change."""
        if self.check:
            self.has_stale_records |= files.digest(files.read_record(path)) != files.digest(record)
        else:
            files.write_record(path, record, mode, group)

    def file(self, path: Path, text: str | None, mode: int = 0o644) -> bool:
        """Have one of root's files hold this text or, for None, be absent. Return whether it differed."""
        is_link = path.is_symlink()  # never followed: that of a masked unit leads to /dev/null
        old = files.read_any_text(path) if path.exists() and not is_link else None
        if old == text and not is_link:
            self.permissions(path, mode)
            return False
        if self.change(f"{'remove' if text is None else 'write'} {path}", old or "", text or ""):
            if text is None or is_link:
                path.unlink()
            if text is not None:
                files.write(path, text, mode)
        return True

    def link(self, path: Path, target: Path) -> None:
        if not files.links_to(path, target) and self.change(f"link {path} to {target}"):
            files.link(path, target)

    def permissions(self, path: Path, mode: int, group: int = 0) -> None:
        """Have root own a path that exists."""
        if not path.exists():
            return
        found = path.stat()
        differs = (found.st_uid, found.st_gid, stat.S_IMODE(found.st_mode)) != (0, group, mode)
        if differs and self.change(f"make {path} root's, with mode {mode:o}"):
            os.chown(path, 0, group)
            path.chmod(mode)
