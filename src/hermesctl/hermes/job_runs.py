"""How the last run of a cron job went."""

import re
from pathlib import Path

from hermesctl.base import files
from hermesctl.base.files import Data

# The headings under which Hermes gives the model what a script has printed. A test gets them from each release.
_OF_THE_SCRIPT = re.compile(r"## Script (Error\nThe data-collection script failed|Output\nThe following data)")


def has_both(job: Data) -> bool:
    """Return whether the job has a script whose output goes to a prompt."""
    return bool(job.get("script") and not job.get("no_agent"))


def failure(home: Path, job: Data) -> str | None:
    """Return what has failed: the run, the script or the delivery."""
    if job.get("last_status") not in (None, "ok"):
        return "run"
    # Hermes hands a script's error to the model, and records a success. Only the saved prompt shows the error.
    saved = (home / "cron/output" / str(job.get("id"))).glob("*.md") if has_both(job) else ()
    headings = _OF_THE_SCRIPT.findall(files.read_any_text(last)) if (last := max(saved, default=None)) else []
    if headings and headings[-1].startswith("Error"):  # earlier ones are in the output that `context_from` quotes
        return "script"
    return "delivery" if job.get("last_delivery_error") else None
