"""The files of a declared skill, in a folder of root's that holds nothing else."""

import hashlib
import os
import shutil
from pathlib import Path

from hermesctl.base import credentials, files
from hermesctl.base.run import Run
from hermesctl.contract.skill_folder import File, text_of


def install(place: Path, wanted: dict[str, File], run: Run, *, keep: Path | None = None) -> None:
    """Have a folder hold exactly these files."""
    paths = {place / name: file for name, file in wanted.items()}
    folders = {parent for path in paths for parent in path.parents if parent.is_relative_to(place)}
    staying = {*paths, keep}
    gone = {
        path for path in _entries(place) if path.is_symlink() or path not in (folders if path.is_dir() else staying)
    }
    for path in sorted(path for path in gone if path.parent not in gone):
        if run.change(f"remove {path}", "" if credentials.is_kept_in(path) else _shown(_content(path))):
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
    for path, file in paths.items():
        old, mode = _content(path) if gone.isdisjoint((path, *path.parents)) else None, _mode(file)
        if old == file.content:
            run.permissions(path, mode)
        elif run.change(f"write {path}", _shown(old), _shown(file.content)):
            files.write(path, file.content, mode)
    for folder in sorted(folders - gone):
        run.permissions(folder, 0o755)


def fingerprints(place: Path) -> dict[str, str]:
    """Return the owner, the mode and the content's digest of all that is in a folder."""
    found = {path: path.lstat() for path in _entries(place)}
    return {
        str(path.relative_to(place)): f"{each.st_uid} {each.st_mode:o} {_digest(_content(path) or b'')}"
        for path, each in found.items()
    }


def _entries(place: Path) -> list[Path]:
    if place.is_symlink() or not place.is_dir():
        return [place] if os.path.lexists(place) else []
    return [place, *(entry for path in place.iterdir() for entry in _entries(path))]


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() and not path.is_symlink() else None


def _mode(file: File) -> int:
    return 0o755 if file.is_executable else 0o644


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _shown(content: bytes | None) -> str:
    return (text_of(content) or f"{len(content)} bytes, with the SHA-256 {_digest(content)}\n") if content else ""
