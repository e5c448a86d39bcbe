"""Models that are known not to work here, so that nobody switches to one again."""

from dataclasses import asdict
from datetime import date

from hermesctl.base import files
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.contract.chain import Route
from hermesctl.contract.desired import BrokenModel
from hermesctl.hermes import ledgers
from hermesctl.hermes.agent import Agent


def listed(agent: Agent) -> list[Data]:
    """Each has provider, model, reason, since, and a source: declared, learned or added."""
    first_seen = ledgers.of_the_config(agent).get("broken_since", {})
    config = agent.declared.config()
    declared = [
        asdict(entry) | {"source": "declared", "since": entry.since or first_seen.get(name(entry))}
        for entry in (config.broken if config else ())
    ]
    return [*declared, *_own(agent)]


def name(entry: BrokenModel) -> str:
    return str(Route(entry.provider, entry.model))


def find(agent: Agent, route: Route) -> Data | None:
    return next((entry for entry in listed(agent) if _names(entry, route)), None)


def refuse(agent: Agent, route: Route) -> None:
    if entry := find(agent, route):
        lift = f"run: switch-model broken remove {route.model} --provider {route.provider}"
        if entry["source"] == "declared":
            lift = "take it out of hermes_broken_models."
        why = f"since {entry['since']}: {entry['reason']}"
        raise Failure(f"Refused: {route} is known to be broken, {why}\nIf it works now, {lift}")


def add(agent: Agent, route: Route, reason: str, source: str) -> None:
    if source == "learned" and find(agent, route):
        return
    entry = {"provider": route.provider, "model": route.model, "reason": reason, "since": str(date.today())}
    _save(agent, [*(other for other in _own(agent) if not _names(other, route)), entry | {"source": source}])


def remove(agent: Agent, route: Route, only: str | None = None) -> bool:
    before = _own(agent)
    kept = [entry for entry in before if not (_names(entry, route) and only in (None, entry["source"]))]
    if kept != before:
        _save(agent, kept)
    return kept != before


def _names(entry: Data, route: Route) -> bool:
    return route.is_named(entry["model"], entry["provider"])


def _own(agent: Agent) -> list[Data]:
    entries = files.read_ledger(agent.state_dir / "broken.json", models=list[dict[str, str]]).get("models", ())
    return [each for each in entries if each.keys() >= {"provider", "model", "reason", "since", "source"}]


def _save(agent: Agent, entries: list[Data]) -> None:
    files.write_record(agent.state_dir / "broken.json", {"models": entries}, 0o600)
