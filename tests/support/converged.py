"""A host that is converged once, and whose files then lie under each container that is not about a first converge."""

import tempfile
from pathlib import Path

from hermesctl.base import files
from support import declare, scenario, templates, tools
from support.lab import Lab

_SOURCES = ("src/hermes_host", "src/hermesctl", "roles", "plugins", "playbooks", "tests/support")


def layers():
    """Gives the overlay's lower folders for the smallest agent on Hermes 0.19.0, with the stand-ins."""
    paths = sorted(path for name in _SOURCES for path in (tools.ROOT / name).rglob("*") if path.suffix != ".pyc")
    sources = files.digest([path.read_bytes().hex() for path in paths if path.is_file()])
    return templates.layer("converged", templates.with_libraries(), sources, _converge)


def _converge(container):
    scenario.furnish(container)
    scenario.shorten_waits(container)
    with tempfile.TemporaryDirectory() as scratch:
        lab = Lab("workloads", Path(scratch), container.name)
        lab.settings = declare.lean(audit={"minutes": 600}, env={"HERMES_TELEGRAM_DISABLE_FALLBACK_IPS": 1})
        lab.converge()
