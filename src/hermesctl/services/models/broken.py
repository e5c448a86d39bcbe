"""Models that are known not to work here, so that nobody switches to one again."""

from dataclasses import asdict, dataclass, replace
from datetime import date

from hermesctl.base import files, record
from hermesctl.base.errors import Failure
from hermesctl.contract.chain import Route
from hermesctl.contract.desired import BrokenModel
from hermesctl.hermes import ledgers
from hermesctl.hermes.agent import Agent


@dataclass(frozen=True, kw_only=True)
class Entry(BrokenModel):
    source: str  # declared, learned or added

    def is_for(self, route: Route) -> bool:
        return route.is_named(self.model, self.provider)


def listed(agent: Agent) -> list[Entry]:
    first_seen, config = ledgers.read_config(agent).broken_since, agent.declared.config()
    declared = [
        Entry(**asdict(replace(each, since=each.since or first_seen.get(name(each)))), source="declared")
        for each in (config.broken if config else ())
    ]
    return [*declared, *_own(agent)]


def name(entry: BrokenModel) -> str:
    return str(Route(entry.provider, entry.model))


def find(agent: Agent, route: Route) -> Entry | None:
    return next((entry for entry in listed(agent) if entry.is_for(route)), None)


def refuse(agent: Agent, route: Route) -> None:
    if entry := find(agent, route):
        lift = f"run: switch-model broken remove {route.model} --provider {route.provider}"
        if entry.source == "declared":
            lift = "take it out of hermes_broken_models."
        why = f"since {entry.since}: {entry.reason}"
        raise Failure(f"Refused: {route} is known to be broken, {why}\nIf it works now, {lift}")


def add(agent: Agent, route: Route, reason: str, source: str) -> None:
    if source == "learned" and find(agent, route):
        return
    entry = Entry(provider=route.provider, model=route.model, reason=reason, since=str(date.today()), source=source)
    _save(agent, [*(other for other in _own(agent) if not other.is_for(route)), entry])


def remove(agent: Agent, route: Route, only: str | None = None) -> bool:
    before = _own(agent)
    kept = [entry for entry in before if not (entry.is_for(route) and only in (None, entry.source))]
    if kept != before:
        _save(agent, kept)
    return kept != before


def _own(agent: Agent) -> list[Entry]:
    entries = record.value(list[files.Data], agent.state_dir / "broken.json", "models") or ()
    return [entry for each in entries if (entry := record.entry(Entry, each))]


def _save(agent: Agent, entries: list[Entry]) -> None:
    files.write_record(agent.state_dir / "broken.json", {"models": list(map(asdict, entries))}, 0o600)
