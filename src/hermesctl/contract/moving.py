"""What `init --from` and `move-in` must agree on."""

import re
from collections import Counter

from hermesctl.base.files import Data

# Of an old home. Its settings, secrets, pairings and code do not come along: the declaration stands for those.
CARRIED = (
    *("*.db", "*.db-wal", "sessions", "kanban", "channel_directory.json"),
    *("memories", "skills", "SOUL.md", "cron", "scripts"),
    *("auth.json", "auth", "mcp-tokens", ".anthropic_oauth.json"),
)


def job_names(jobs: list[Data]) -> list[str | None]:
    """Return the name that each job has in hermes_cron. None if two would have the same."""
    names = [re.sub(r"[^A-Za-z0-9_]+", "-", str(job.get("name") or "")).strip("-_")[:64] for job in jobs]
    counts = Counter(names)
    return [name if name and counts[name] == 1 else None for name in names]
