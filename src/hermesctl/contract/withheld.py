"""Where a config or a script counts on a secret that Hermes keeps from its terminal and from cron scripts."""

import re
from collections.abc import Collection

from hermesctl.base import tree
from hermesctl.base.files import Data


def used_in(text: str, names: Collection[str]) -> list[str]:
    """Return the variables that a shell or Python script reads, unless it loads the .env file by itself."""
    if re.search(r"/\.env\b", text):
        return []
    named = (name for name in names if name in text)  # far quicker than the search, in a skill of megabytes
    return [name for name in named if re.search(rf"""(\$\{{?|(environ|getenv)\S{{1,6}}["']){name}\b""", text)]


def passed_through(config: Data, names: Collection[str]) -> list[str]:
    listed = tree.get(config, ("terminal", "env_passthrough"), None)
    return [name for name in names if isinstance(listed, list) and name in listed]


def in_vain(names: list[str]) -> str:
    return (
        f"counts on {' and '.join(names)}, which Hermes withholds from the terminal and from scripts. "
        f"Give the secret another name, such as LAB_{names[0]}."
    )


def remove_or_hand_over(names: list[str]) -> str:
    """Return the advice for secrets that were root's, and that no setting uses any more."""
    return (
        f"Remove {', '.join(names)} from hermes_secrets. If the agent is meant to have that, say so with "
        f"`hermes_config: {{terminal: {{env_passthrough: [{', '.join(names)}]}}}}`."
    )
