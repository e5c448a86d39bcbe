"""Earlier chains, for `switch-model undo`. The caller holds the lock."""

from hermesctl.base import files, record
from hermesctl.contract.chain import Route
from hermesctl.hermes.agent import Agent

_KEPT = 20


def push(agent: Agent, routes: list[Route]) -> None:
    if routes:
        save(agent, [*read(agent), routes])


def read(agent: Agent) -> list[list[Route]]:
    chains = record.value(list[list[files.Data]], agent.state_dir / "undo.json", "chains") or ()
    return [list(map(Route.from_entry, each)) for each in chains if all("model" in entry for entry in each)]


def save(agent: Agent, chains: list[list[Route]]) -> None:
    entries = [[route.as_entry() for route in routes] for routes in chains[-_KEPT:]]
    files.write_record(agent.state_dir / "undo.json", {"chains": entries}, 0o600)  # a route may hold a key
