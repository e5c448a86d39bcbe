"""The old names, until their users have the new ones."""

from hermesctl.audit.alerts import sendable as alerts
from hermesctl.audit.metrics import served as metrics
from hermesctl.audit.patches import in_effect as seams

__all__ = ["alerts", "metrics", "seams"]
