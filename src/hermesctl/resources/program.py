"""This program itself: a small launcher on the PATH, and its modules in a folder beside their bytecode.

As one archive it would be compiled anew at each start. From 0.21.5 Hermes would also refuse any job or command that
names it, as Hermes scans such a program, and gives up at 16,384 lines.
"""

import compileall
import hashlib
import io
import shutil
import zipfile
from pathlib import Path

from hermesctl.base import files
from hermesctl.base.run import Run
from hermesctl.contract import layout, tasks

_ORIGIN = Path(__file__).parents[2]  # where the archive that we run from was unpacked


def apply(task: tasks.Program, run: Run) -> None:
    archive = (_ORIGIN / "archive").read_bytes()
    place = layout.LIBRARY.with_name(f"{layout.LIBRARY.name}-{hashlib.sha256(archive).hexdigest()[:16]}")
    with zipfile.ZipFile(io.BytesIO(archive)) as packed:
        wanted = {place / name: packed.read(name) for name in packed.namelist()} | {place / "archive": archive}
    differing = {path: content for path, content in wanted.items() if not _holds(path, content)}
    if not differing and files.links_to(layout.LIBRARY, place) and _holds(layout.PROGRAM, launcher()):
        run.permissions(layout.PROGRAM, 0o755)
    elif run.change(f"install {layout.PROGRAM}"):
        _install(place, differing)
    if not layout.EMPTY.is_dir() and run.change(f"create {layout.EMPTY}"):
        layout.EMPTY.mkdir(parents=True)


def launcher() -> bytes:
    """Return an archive, as plugins on hosts import from it."""
    stream = io.BytesIO()
    stream.write(b"#!/usr/bin/python3 -I\n")
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(zipfile.ZipInfo("__main__.py"), "from hermesctl.__main__ import main\n\nmain()\n")
        archive.writestr(
            zipfile.ZipInfo("hermesctl/__init__.py"), f"__path__ = [{str(layout.LIBRARY / 'hermesctl')!r}]\n"
        )
    return stream.getvalue()


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.read_bytes() == content


def _install(place: Path, differing: dict[Path, bytes]) -> None:
    for path, content in differing.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    compileall.compile_dir(place, quiet=2, force=True)
    files.sync_file_system(place)  # after a power cut, the link must not lead to empty modules
    files.link(layout.LIBRARY, place)
    files.write(layout.PROGRAM, launcher(), 0o755)
    for earlier in set(place.parent.glob(f"{layout.LIBRARY.name}-*")) - {place}:
        shutil.rmtree(earlier)
