"""What the compiler sets and the audit expects, also of a Hermes that has no declaration."""

from collections.abc import Iterable

HOUSEHOLD = "household"
GUEST_TOOLSETS = ("web", "vision", "clarify", "todo", "skills")
GUEST_COMMANDS = ("help", "whoami", "status")
# These are safe only with our guard. So the guard gives them to a chat, and the policy does not.
GUARDED_TOOLSETS = ("cronjob", "tts")

# The postures that let guests in, each with the most that a chat then has of Hermes' own toolsets.
SHARED = {
    "guests": GUEST_TOOLSETS,
    HOUSEHOLD: (*GUEST_TOOLSETS, "memory", *GUARDED_TOOLSETS),
}
NAMES = ("personal", "autonomous", *SHARED)


def is_shared(posture: str | None) -> bool:
    """Return whether people who are not owners may talk to the agent."""
    return posture in SHARED


def guarded(toolsets: Iterable[str]) -> list[str]:
    return [name for name in toolsets if name in GUARDED_TOOLSETS]


def unguarded(toolsets: Iterable[str]) -> list[str]:
    return [name for name in toolsets if name not in GUARDED_TOOLSETS]
