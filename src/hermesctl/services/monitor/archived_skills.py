"""Telling the owner of each skill that Hermes' curator archives. It is an event, so nothing clears later."""

from hermesctl.base import log
from hermesctl.contract.findings import finding, some
from hermesctl.hermes import skill_needs
from hermesctl.services.monitor import alerting
from hermesctl.services.monitor.context import MonitorContext


def news(context: MonitorContext) -> dict[str, str]:
    """Return the line to send for the skills that were archived since the last check, and note them as sent."""
    known = context.state.archived_skills
    with log.ignoring(OSError), context.hosted.acting():
        context.state.archived_skills = skill_needs.archived(context.hosted.home)
    if not (new := set(context.state.archived_skills) - set(known)):
        return {}
    message = f"Hermes' curator has archived these skills, as they seemed unused: {some(new, 100)}."
    fix = "To get one back, run as the agent: hermes curator restore NAME"
    found = finding("curator.archived", message, fix).redacted(context.hosted.secrets())
    return {found.id: alerting.line_of(found, context.now)}
