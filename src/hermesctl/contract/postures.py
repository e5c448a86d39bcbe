"""What the compiler sets and the audit expects, also of a Hermes that has no declaration."""

GUEST_TOOLSETS = ("web", "vision", "clarify", "todo", "skills")
GUEST_COMMANDS = ("help", "whoami", "status")

# The postures that let guests in, each with the most that a chat then has of Hermes' own toolsets.
SHARED = {
    "guests": GUEST_TOOLSETS,
    "household": (*GUEST_TOOLSETS, "memory", "cronjob", "tts"),
}
NAMES = ("personal", "autonomous", "guests")


def is_shared(posture: str | None) -> bool:
    """Return whether people who are not owners may talk to the agent."""
    return posture in SHARED
