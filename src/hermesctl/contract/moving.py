"""What `init --from` and `move-in` must agree on."""

import re
import unicodedata
from collections import Counter

from hermesctl.base.files import Data

# Of an old home. Its settings, secrets, pairings and code do not come along: the declaration stands for those.
CARRIED = (
    *("*.db", "*.db-wal", "sessions", "kanban", "channel_directory.json"),
    *("memories", "skills", "SOUL.md", "cron", "scripts"),
    *("auth.json", "auth", "mcp-tokens", ".anthropic_oauth.json"),
)


def job_names(jobs: list[Data]) -> list[str | None]:
    """Return the name that each job has in hermes_cron. Its id is added where the name alone would not do."""
    names = [_plain(job.get("name") or "") for job in jobs]
    counts = Counter(names)
    names = [
        name if name and counts[name] == 1 else _plain(f"{name[:40] or 'job'}-{job.get('id')}")
        for name, job in zip(names, jobs, strict=True)
    ]
    counts = Counter(names)
    return [name if counts[name] == 1 else None for name in names]


def _plain(name: object) -> str:
    """Return the name with only the characters that hermes_cron takes, or nothing if that would lose a letter."""
    text = "".join(each for each in unicodedata.normalize("NFKD", str(name)) if not unicodedata.combining(each))
    if any(letter.isalnum() and not letter.isascii() for letter in text):
        return ""
    return re.sub(r"[^A-Za-z0-9_]+", "-", text).strip("-_")[:64]
