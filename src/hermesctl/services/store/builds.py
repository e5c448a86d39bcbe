"""Root-owned directories that are built once from a pin. One without its marker is unfinished."""

import os
import shutil
from collections.abc import Callable, Collection
from pathlib import Path

from hermesctl.base import files, process, record
from hermesctl.base.run import Run
from hermesctl.contract import layout

_MARKER = ".built.json"

# uv and Node bring their own certificates, and would not trust a lab's private CA.
SYSTEM_CERTIFICATES = dict.fromkeys(("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"), str(layout.CA_BUNDLE))


def folder(parent: Path, name: str, pin: object) -> Path:
    """Return a pin's own folder. A new pin is thus built beside the one in use."""
    return parent / f"{name}-{files.digest(pin)[:12]}"


def is_intact(place: Path) -> bool:
    """Return whether a build was finished, and its key files are still root's and as they were."""
    watched = record.value(dict[str, list[int] | None], place / _MARKER, "files")
    return watched is not None and watched == _fingerprints(place, watched)


def changed_files(place: Path) -> list[Path]:
    """Return what was written, added or removed after the build. Python may add bytecode at any time."""
    built, found = (place / _MARKER).stat().st_mtime_ns, []
    for folder, folders, names in os.walk(place):
        has_new_bytecode = "__pycache__" in folders and Path(folder, "__pycache__").stat().st_mtime_ns > built
        folders[:] = [name for name in folders if name not in ("__pycache__", ".git")]
        newer = [name for name in names if os.lstat(f"{folder}/{name}").st_mtime_ns > built]
        lost_one = not (newer or has_new_bytecode or folder == str(place)) and os.lstat(folder).st_mtime_ns > built
        found += [Path(folder)] if lost_one else [Path(folder, name) for name in newer]
    return found


def marker_of(place: Path) -> Path:
    return place / _MARKER


def build(place: Path, fill: Callable[[Path], Collection[str]]) -> None:
    """Build a folder. `fill` makes the content, and names the files whose loss or change means a new build."""
    _unmark(place)
    shutil.rmtree(place, ignore_errors=True)
    place.mkdir(parents=True)
    try:
        key_files = fill(place)
        files.sync_file_system(place)  # or a power cut could leave the marker beside files that are empty
        files.write_record(place / _MARKER, {"files": _fingerprints(place, key_files)})
    except BaseException:
        shutil.rmtree(place, ignore_errors=True)
        raise


def hand_to_root(place: Path) -> None:
    """Run as root, npm keeps the owners and modes that a package's author had."""
    process.output(["chown", "-R", "root:root", place])
    process.output(["chmod", "-R", "go-w,a+rX", place])


def prune(parent: Path, keep: Collection[Path], run: Run, *, is_drift: bool = True) -> None:
    for path in sorted(parent.glob("*")):
        if path not in keep and run.change(f"remove {path}", is_drift=is_drift):
            if path.is_dir() and not path.is_symlink():
                _unmark(path)
                shutil.rmtree(path)
            else:
                path.unlink()


def _unmark(place: Path) -> None:
    """Remove the marker before the files, so that a removal that is cut short leaves nothing that looks finished."""
    marker_of(place).unlink(missing_ok=True)


def _fingerprints(place: Path, names: Collection[str]) -> dict[str, list[int] | None]:
    def fingerprint(path: Path) -> list[int] | None:
        if not path.exists():
            return None
        found = path.lstat()
        return [found.st_uid, found.st_mode, found.st_size if path.is_file() else 0]

    return {name: fingerprint(place / name) for name in names}
