"""All that hermesctl knows of how earlier releases of hermes-host stored their data."""

from hermesctl.base.run import Run
from hermesctl.hermes import applied


def run(run: Run) -> None:
    """Bring what an earlier release has stored into today's form. In check mode, write nothing."""
    if not run.check:
        applied.migrate()
