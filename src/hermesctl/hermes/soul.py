"""The declared persona. It lies beside root's policy, as the agent could replace any file or link in its home."""

import os
from pathlib import Path

from hermesctl.base import files
from hermesctl.contract import layout


def declared() -> str:
    """Return the text of hermes_soul, or nothing on a host without it."""
    return files.read_any_text(Path(os.environ.get("HERMES_MANAGED_DIR") or layout.MANAGED, "SOUL.md"))
