"""The earlier home of a check."""

from hermesctl.audit.storage import backups

__all__ = ["backups"]
