"""Whether a release of Hermes has all that we use of it, and which of that a host cannot do without."""

from dataclasses import replace
from pathlib import Path

from hermesctl import bridge
from hermesctl.base.errors import Refusal
from hermesctl.base.run import Run
from hermesctl.bridge import api
from hermesctl.contract import postures
from hermesctl.contract.desired import Release
from hermesctl.hermes.agent import Agent
from hermesctl.hermes.declared import Declared

ALWAYS_ESSENTIAL = frozenset({"gate", "one_home", "declared_models"})
_ADVICE = "Upgrade hermes-host, or choose a release of Hermes that it has tested."


def essential_parts(declared: Declared, posture: str | None = None) -> set[str]:
    """Return the parts of `api.TABLE` that bear on access, on guests' tools, or on a declared cap or persona."""
    config, gateway, cron = declared.config(), declared.gateway(), declared.cron()
    parts = set(ALWAYS_ESSENTIAL)
    posture = posture or (config.posture if config else None)
    if postures.is_shared(posture):
        parts |= {"tools", "release", "chat_files"}
    if posture == postures.HOUSEHOLD:
        parts.add("household")
    if config and config.plugins:  # each is declared for some platforms only
        parts.add("tools")
    if config and config.soul:
        parts.add("persona")
    if gateway and gateway.watch.spend:
        parts.add("spend")
    if cron and any(job.caps for job in cron.jobs.values()):
        parts.add("job_caps")
    return parts


def check(hosted: Agent, desired: Release, launcher: Path | str, run: Run) -> None:
    """Refuse a release that lacks an essential name, and warn of any other. It need not be the one in use."""
    if not desired.commit:  # the release from PyPI is, by its hashes, the one that the tests hold the table against
        return
    new = replace(hosted, foreign_launcher=Path(launcher))
    missing = bridge.call(new, "missing", {"parts": list(api.TABLE)})["missing"]
    lines = [api.in_words(part, names) for part, names in missing.items()]
    text = "\n".join([f"Hermes {desired.version} lacks names that hermes-host uses.", *lines, _ADVICE])
    if missing.keys() & essential_parts(hosted.declared):
        raise Refusal(text)
    if missing:
        run.warn(text)
