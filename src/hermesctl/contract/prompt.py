"""What hermes-host adds to the agent's prompt. Each part has fixed words, by which it is known in a stored prompt."""

from hermesctl.base import tree
from hermesctl.base.files import Data

HINT_KEY, HINT_VARIABLE = ("agent", "environment_hint"), "HERMES_ENVIRONMENT_HINT"  # the variable outranks the key
ABOUT_THE_HOST = "About your host, which hermes-host sets up from your owner's inventory:"
AFTER_THE_SOUL = "Your owner has set the persona above. Editing SOUL.md does not change it."

# What Hermes adds to each chat's prompt, after the persona.
OVERLAY_KEYS = (("agent", "system_prompt"), ("display", "personality"))
OVERLAY_VARIABLE = "HERMES_EPHEMERAL_SYSTEM_PROMPT"


def identity(soul: str | None) -> str:
    """Return how the prompt begins under this declared persona, or nothing without one."""
    return f"{soul.strip()}\n\n{AFTER_THE_SOUL}" if soul else ""


def split_hint(config: Data) -> tuple[str, str]:
    """Return the owner's part of a config's environment hint, and the generated lines that follow it."""
    own, heading, lines = str(tree.get(config, HINT_KEY, None) or "").partition(ABOUT_THE_HOST)
    return own.strip(), heading + lines.rstrip()
