"""What the compiler sets and the audit expects, also of a Hermes that has no declaration."""

NAMES = ("personal", "autonomous", "guests")

GUEST_TOOLSETS = ("web", "vision", "clarify", "todo", "skills")
GUEST_COMMANDS = ("help", "whoami", "status")
