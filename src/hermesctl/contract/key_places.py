"""The places that know the agent's SSH key."""

import re
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Place:
    name: str  # the setting that names it, or the path of a clone
    address: str  # a git URL, or for a login a destination of ssh
    right: Literal["write", "read", "login"]


def is_by_ssh(url: str) -> bool:
    """Return whether git reaches this remote with ssh."""
    return bool(re.match(r"ssh://|\w[\w.@-]*:(?!:|//)", url))
