"""What a household's cron job may have if nobody declared it. The chat's guard, the converge and the audit agree."""

from hermesctl.base import tree
from hermesctl.base.files import Data
from hermesctl.contract import stored_jobs
from hermesctl.contract.desired import Config

TOOLSETS = "enabled_toolsets"
# These run code, read files or another job's output, or choose where the prompt goes.
_BEYOND_A_CHAT = ("script", "no_agent", "monitor_script", "monitor_url", "workdir", "context_from", *stored_jobs.ROUTE)


def toolsets(config: Config) -> list[str]:
    """Return the most that a reminder has, as Hermes takes a list."""
    return list(tree.get(config.managed, ("platform_toolsets", "cron"), None) or ["no_mcp"])


def narrowed(job: Data, config: Config) -> list[str] | None:
    """Return the job's own toolsets without those that a reminder lacks, or None if it has no more than a reminder."""
    if not (own := job.get(TOOLSETS)):
        return None
    kept = [name for name in toolsets(config) if isinstance(own, list) and name in own]
    if not tree.section(config.home, "mcp_servers").keys() & set(kept):  # Hermes would add every server
        kept = list(dict.fromkeys([*kept, "no_mcp"]))
    return None if isinstance(own, list) and set(map(str, own)) == set(kept) else kept


def excess(job: Data) -> list[str]:
    """Return the fields, other than its toolsets, by which the job reaches further than a chat."""
    to_an_agent = [key for key in ("deliver", "failure_deliver") if "bot-chat" in str(job.get(key)).lower()]
    return [*filter(job.get, _BEYOND_A_CHAT), *to_an_agent]


def is_reminder(job: Data) -> bool:
    """Return whether the job was made in a chat, loads no skill, and only answers there. No declared job is."""
    has_more = excess(job) or job.get("skills") or job.get("skill")
    return bool(tree.section(job, "origin")) and job.get("deliver") == "origin" and not has_more
