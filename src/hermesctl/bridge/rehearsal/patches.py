"""Whether this release has all that our code inside the gateway patches and calls."""

from hermesctl.bridge.missing import of_parts as answer

__all__ = ["answer"]
