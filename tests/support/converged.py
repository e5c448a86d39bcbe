"""A host that is converged once, and whose files then lie under each container that is not about a first converge."""

import shutil
import tempfile
from pathlib import Path

from hermes_host.commands.try_ import image
from hermesctl.base import files
from support import declare, scenario, tools
from support.lab import Lab

_FOLDER = image.CACHE / "converged"
_SOURCES = ("src/hermes_host", "src/hermesctl", "roles", "plugins", "playbooks", "tests/support")


def layers():
    """Gives the overlay's lower folders for the smallest agent on Hermes 0.19.0, with the stand-ins."""
    base = image.ensure(print)
    paths = sorted(path for name in _SOURCES for path in (tools.ROOT / name).rglob("*") if path.suffix != ".pyc")
    copy = _FOLDER / files.digest([base, *(path.read_bytes().hex() for path in paths if path.is_file())])[:12]
    with files.locked(image.CACHE / "converged.lock", wait=1200):
        if not copy.exists():
            shutil.rmtree(_FOLDER, ignore_errors=True)  # those of other sources
            _converge(copy)
    return f"{copy}:{base}"


def _converge(copy):
    with scenario.temporary("converged") as container, tempfile.TemporaryDirectory() as scratch:
        lab = Lab("workloads", Path(scratch), container.name)
        lab.settings = declare.lean(audit={"minutes": 600}, env={"HERMES_TELEGRAM_DISABLE_FALLBACK_IPS": 1})
        lab.converge()
        container.stop()
        copy.parent.mkdir()
        (container.folder / "changes").rename(copy)
