"""The declared files in the agent's home, written with the agent's rights.

Root keeps their contents. The ledger of what was written lies in the home, so that a restored home brings its own.
"""

import hashlib
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from hermesctl.base import files, log, record, redact, typed
from hermesctl.base.errors import Failure, Refusal
from hermesctl.base.run import Level, Loaded, Run
from hermesctl.contract import layout, tasks
from hermesctl.contract.home_files import HomeFile, unpack
from hermesctl.hermes import agent, applied, file_secrets, root_secrets
from hermesctl.hermes.agent import Agent
from hermesctl.services.gateway import loaded_digest


@dataclass
class _Ledger:
    digests: dict[str, str] = field(default_factory=dict)  # by path, that of what was last written
    folders: list[str] = field(default_factory=list)  # those that were made for the files


def require_room(task: tasks.HomeFiles) -> None:
    """Refuse, before any resource is applied, a path that is taken or that leads elsewhere."""
    hosted = None
    with log.ignoring(Failure):  # a fresh host has no user yet, with whose rights to look. The resource refuses there
        hosted = agent.hosted() if task.paths else None
    if hosted:
        ledger = _read_ledger(hosted, task)
        with hosted.acting():
            _refuse(_obstacles(task.paths, ledger))


def apply(task: tasks.HomeFiles, run: Run) -> None:
    hosted, changes = agent.hosted(), len(run.changes)
    given = {name: run.secrets[name] for name in task.secrets() if run.secrets.get(name)}
    wanted, kept = unpack(given), root_secrets.of(root_secrets.FILES)
    if task.paths and not wanted:  # an audit or a restore, which has only root's record to go by
        if os.geteuid() == 0:
            run.change("write hermes_files anew, as their contents are not on record")
        return
    ledger = _read_ledger(hosted, task)
    if not (wanted or ledger.digests or kept):
        return
    home = _Home(hosted, ledger, unpack(kept), run)
    with hosted.acting() if run.check else hosted.editing():
        obstacles = home.reconcile(wanted)
    if run.changes[changes:] and loaded_digest.has_local_servers(hosted):
        run.reloads.append(Loaded.FILES)
    if run.check:
        run.has_stale_records |= kept != given
    else:
        root_secrets.keep(root_secrets.FILES, given)
    run.permissions(root_secrets.file(root_secrets.FILES), 0o600)
    # Last, so that one obstacle in a restored home leaves no other file with an old secret.
    if obstacles and run.change(f"refuse hermes_files: {'; '.join(obstacles.values())}"):
        _refuse(obstacles)


@dataclass
class _Home:
    hosted: Agent
    ledger: _Ledger
    earlier: dict[str, HomeFile]
    run: Run

    def reconcile(self, wanted: dict[str, HomeFile]) -> dict[str, str]:
        """Remove and write the files, and return the obstacles to those that it has left out."""
        obstacles = _obstacles(wanted, self.ledger)
        for name in sorted(self.ledger.digests.keys() - wanted.keys()):
            if _is_direct(name) and (layout.HOME / name).is_file():
                self._replace(name, None)
            del self.ledger.digests[name]
        for name in sorted(self.ledger.folders, reverse=True):
            if not self.run.check and _is_direct(name) and not any(each.startswith(f"{name}/") for each in wanted):
                self.ledger.folders.remove(name)
                with log.ignoring(OSError):  # it holds other files by now
                    (layout.HOME / name).rmdir()
        for name in sorted(wanted.keys() - obstacles.keys()):
            self._replace(name, wanted[name])
        self._keep_ledger()
        return obstacles

    def _replace(self, name: str, new: HomeFile | None) -> None:
        path, old = layout.HOME / name, self.earlier.get(name)
        found, written = files.digest_at(path), self.ledger.digests.get(name)
        self.ledger.digests[name] = _digest(new)
        if new and found == _digest(new) and stat.S_IMODE(path.stat().st_mode) == new.mode:
            return
        is_edited = found not in ("", written, _digest(old), _digest(new))
        # What a tool has written into a file may be a secret, whatever the file was declared with.
        before = _shown(old if found == _digest(old) else None) if found else ""
        after = _shown(new, " (new content)" if found not in ("", _digest(new)) else "") if new else ""
        what = f"{'write' if new else 'remove'} {path}"
        if new and found == _digest(new):
            what, before, after = f"give {path} the mode {new.mode:o}", "", ""
        what += ", and keep a copy of what was written into it" if is_edited else ""
        if not self.run.change(what, before, after):
            return
        if is_edited:
            self._set_aside(path)
        if new is None:
            path.unlink(missing_ok=True)
            return
        for folder in reversed(Path(name).parents):
            if not (layout.HOME / folder).exists():
                (layout.HOME / folder).mkdir(mode=0o700)
                self.ledger.folders.append(str(folder))
        if not found:  # first, or a run that is killed would leave a file that nobody has made
            self._keep_ledger()
        files.write(path, new.content, new.mode)

    def _set_aside(self, path: Path) -> None:
        (folder := self.hosted.home / "replaced-files").mkdir(mode=0o700, exist_ok=True)
        copy = shutil.move(path, tempfile.mkdtemp(dir=folder, prefix=time.strftime("%Y%m%d-%H%M%S-")))
        text = f"{path} was changed on the host. That version is in {copy}, with any secret that it holds."
        self.run.note(text, level=Level.NOTICE)

    def _keep_ledger(self) -> None:
        self.run.keep(file_secrets.ledger_file(), typed.dump(self.ledger), 0o600)


def _obstacles(names: Collection[str], ledger: _Ledger) -> dict[str, str]:
    """Return, by path, why a file cannot be written."""

    def is_leaving(path: Path) -> bool:
        name = str(path.relative_to(layout.HOME))
        if path.is_symlink() or not path.is_dir():
            return name in ledger.digests and name not in names and not path.is_symlink() and path.is_file()
        return name in ledger.folders and _is_open(path) and all(map(is_leaving, path.iterdir()))

    def why_not(name: str) -> str | None:
        path = layout.HOME / name
        for step in (layout.HOME / each for each in (*reversed(Path(name).parents), Path(name))):
            if step != layout.HOME and step.is_symlink():
                return f"{step} is a link, which could lead anywhere"
            if not step.exists():
                break
            if step == path:
                is_ours = (name in ledger.digests and path.is_file()) or is_leaving(path)
                return None if is_ours else f"{path} is there, and hermes-host did not make it"
            if not step.is_dir():
                return None if is_leaving(step) else f"{step} is not a folder"
            if not _is_open(step):
                return f"{step} is a folder that the user {layout.USER} cannot write to"
            if (step / ".git").exists():
                return f"{path} would be in the git repository {step}, and could be committed"
        return None

    return {name: reason for name in names if (reason := why_not(name))}


def _is_open(folder: Path) -> bool:
    return os.access(folder, os.R_OK | os.W_OK | os.X_OK, effective_ids=True)


def _refuse(obstacles: dict[str, str]) -> None:
    if obstacles:
        lines = (f"Refused: hermes_files: {each}." for each in dict.fromkeys(obstacles.values()))
        raise Refusal("\n".join([*lines, "Move that away on the host, or declare another path."]))


def _is_direct(name: str) -> bool:
    """Return whether a path from the ledger, which the agent can write, lies in the home and passes no link."""
    with suppress(ValueError):
        return str((layout.HOME / name).resolve().relative_to(layout.HOME.resolve())) == name
    return False


def _shown(file: HomeFile | None, remark: str = "") -> str:
    return file.content.decode(errors="replace") if file and file.is_shown else f"{redact.HIDDEN}{remark}\n"


def _digest(file: HomeFile | None) -> str:
    return hashlib.sha256(file.content).hexdigest() if file else ""


def _read_ledger(hosted: Agent, task: tasks.HomeFiles) -> _Ledger:
    """Return the ledger, with the paths that only root's record has, as after a restore of an older home."""
    earlier = applied.before(task)
    with hosted.acting():
        ledger = record.load(_Ledger, file_secrets.ledger_file())
    ledger.digests = dict.fromkeys(earlier.paths if earlier else (), "") | ledger.digests
    return ledger
