"""Programs that come as a vendor's archive, checked against a pinned sha256."""

import hashlib
import http.client
import platform
import shutil
import tempfile
import urllib.error
import urllib.request
from functools import partial
from pathlib import Path
from typing import IO

from hermesctl.base import process, retry
from hermesctl.base.errors import Failure
from hermesctl.base.run import Run
from hermesctl.contract import layout, tasks
from hermesctl.contract.desired import Archive, Download
from hermesctl.services.store import builds, commands

_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def apply(task: tasks.Archives, run: Run) -> None:
    programs = {name: unpacked(name, archive, run) for name, archive in task.programs.items()}
    commands.ensure(programs, lambda link: link.readlink().is_relative_to(layout.TOOLS), run)
    builds.prune(layout.TOOLS, [program.parent for program in programs.values()], run)


def unpacked(name: str, archive: Archive, run: Run) -> Path:
    """Install a program if need be, and return its path."""
    architecture = _ARCHITECTURES.get(platform.machine(), platform.machine())
    source = archive.sources.get(architecture)
    if source is None:
        raise Failure(f"{archive.setting}: has no sha256 for {architecture}.\nAdd one, or turn it off.")
    place = builds.folder(layout.TOOLS, name, source.sha256)
    if not builds.is_intact(place) and run.change(f"install {name} {archive.version}"):
        builds.build(place, partial(_unpack, name, source, archive.setting))
    return place / name


def _download(url: str, target: IO[bytes]) -> None:
    target.seek(0)
    target.truncate()
    try:
        with urllib.request.urlopen(url, timeout=60) as response:
            shutil.copyfileobj(response, target)
            if getattr(response, "length", 0):  # bytes that were announced and never came
                raise retry.Transient("the connection ended early")
    except urllib.error.HTTPError as error:
        raise (retry.Transient if error.code >= 500 or error.code in (408, 429) else Failure)(str(error)) from None
    except (OSError, http.client.HTTPException) as error:
        raise retry.Transient(str(error)) from None


def _unpack(name: str, source: Download, setting: str, place: Path) -> list[str]:
    import tarfile  # slow to import

    url = source.url
    with tempfile.TemporaryFile(dir=place) as download:
        try:
            retry.with_retries(partial(_download, url, download))
        except Failure as error:
            raise Failure(
                f"{name} cannot be downloaded from {url} ({error}).\n"
                f"Put the file on a mirror that hermes_tools.mirror names, or change {setting}."
            ) from None
        download.seek(0)
        found = hashlib.file_digest(download, "sha256").hexdigest()
        if found != source.sha256:
            raise Failure(
                f"{name} was not installed: {url} has sha256 {found}, but the pin is {source.sha256}.\n"
                f"Check the mirror, and {setting}.sha256."
            )
        download.seek(0)
        try:
            with tarfile.open(fileobj=download) as archive, (place / name).open("wb") as program:
                member = next(item for item in archive if item.isfile() and Path(item.name).name == name)
                shutil.copyfileobj(archive.extractfile(member), program)  # type: ignore[arg-type]
        except (tarfile.TarError, StopIteration):
            raise Failure(f"{url} is not a tar archive that holds a file named {name}.") from None
    (place / name).chmod(0o755)
    # A missing library or a foreign architecture shows here. --help needs no network and no account.
    process.output([place / name, "--help"], env={"SWAMP_NO_TELEMETRY": "1", "SWAMP_NO_UPDATE_CHECK": "1"})
    return [name]
