"""The version of hermes-host, and how any version is compared."""

import re

__version__ = "0.2.0"  # pyproject.toml reads it here, as the host has no package metadata


def numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)))
