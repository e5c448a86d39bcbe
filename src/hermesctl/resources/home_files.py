"""The declared files in the agent's home, written with the agent's rights.

Root keeps their contents. The ledger of what was written lies in the home, so that a restored home brings its own.
"""

import hashlib
import os
import stat
import tempfile
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from hermesctl.base import files, record, redact, typed
from hermesctl.base.errors import Refusal
from hermesctl.base.run import Level, Loaded, Run
from hermesctl.contract import layout, tasks
from hermesctl.contract.home_files import HomeFile, unpack
from hermesctl.hermes import agent, applied, root_secrets
from hermesctl.hermes.agent import Agent
from hermesctl.services.gateway import loaded_digest


@dataclass
class _Ledger:
    digests: dict[str, str] = field(default_factory=dict)  # by path, that of what was last written
    folders: list[str] = field(default_factory=list)  # those that were made for the files


def require_room(task: tasks.HomeFiles) -> None:
    """Refuse, before any resource is applied, a path that is taken or that leads elsewhere."""
    if task.paths and layout.HOME.exists():
        hosted, earlier = agent.hosted(), applied.before(task)
        with hosted.acting():
            ours = {*_read_ledger(hosted).digests, *(earlier.paths if earlier else ())}
            _refuse(_obstacles(task.paths, ours))


def apply(task: tasks.HomeFiles, run: Run) -> None:
    hosted, earlier, changes = agent.hosted(), applied.before(task), len(run.changes)
    given = {name: run.secrets[name] for name in task.secrets() if run.secrets.get(name)}
    wanted, kept = unpack(given), root_secrets.of(root_secrets.FILES)
    if task.paths and not wanted:  # an audit or a restore, which has only root's record to go by
        if os.geteuid() == 0:
            run.change("write hermes_files anew, as their contents are not on record")
        return
    with hosted.acting():
        ledger = _read_ledger(hosted)
    ledger.digests = dict.fromkeys(earlier.paths if earlier else (), "") | ledger.digests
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
        obstacles = _obstacles(wanted, self.ledger.digests.keys())
        for name in sorted(self.ledger.digests.keys() - wanted.keys()):
            if _is_direct(name) and (layout.HOME / name).is_file():
                self._replace(name, None)
            del self.ledger.digests[name]
        for name in sorted(self.ledger.folders, reverse=True):
            if not self.run.check and _is_direct(name) and not any(Path(each).is_relative_to(name) for each in wanted):
                self.ledger.folders.remove(name)
                with suppress(OSError):  # it holds other files by now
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
        if not self.run.change(what + (", and keep a copy of what was written into it" * is_edited), before, after):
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
        copy = path.rename(Path(tempfile.mkdtemp(dir=folder, prefix=time.strftime("%Y%m%d-%H%M%S-")), path.name))
        text = f"{path} was changed on the host. That version is in {copy}, with any secret that it holds."
        self.run.note(text, level=Level.NOTICE)

    def _keep_ledger(self) -> None:
        self.run.keep(_ledger_file(self.hosted), typed.dump(self.ledger), 0o600)


def _obstacles(names: Collection[str], ours: Collection[str]) -> dict[str, str]:
    """Return, by path, why a file cannot be written."""
    found = {}
    for name in names:
        path, above = layout.HOME / name, [layout.HOME / each for each in Path(name).parents]
        leaving = [layout.HOME / each for each in ours if each not in names]
        if link := next((each for each in (path, *above[:-1]) if each.is_symlink()), None):
            found[name] = f"{link} is a link, which could lead anywhere"
        elif file := next((each for each in above if each.exists() and not (each.is_dir() or each in leaving)), None):
            found[name] = f"{file} is not a folder"
        elif clone := next((each for each in above if (each / ".git").exists()), None):
            found[name] = f"{path} would be in the git repository {clone}, and could be committed"
        elif path.exists() and not (name in ours and path.is_file()):
            found[name] = f"{path} is there, and hermes-host did not make it"
    return found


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
    return file.content.decode() if file and file.is_shown else f"{redact.HIDDEN}{remark}\n"


def _digest(file: HomeFile | None) -> str:
    return hashlib.sha256(file.content).hexdigest() if file else ""


def _ledger_file(hosted: Agent) -> Path:
    return hosted.state_dir / "files.json"


def _read_ledger(hosted: Agent) -> _Ledger:
    return record.load(_Ledger, _ledger_file(hosted))
