"""Probing slots of the chain, and remembering what came of it."""

import time
from dataclasses import dataclass

from hermesctl import bridge
from hermesctl.base import files, redact, yamlfile
from hermesctl.base.files import Data
from hermesctl.contract import chain, providers
from hermesctl.contract.chain import Route
from hermesctl.hermes.agent import Agent
from hermesctl.services.models import broken, verdict

TIMEOUT = 30.0
_LONGEST_DETAIL = 300


@dataclass(frozen=True)
class Slot:
    """A route in its place. Hermes may use another wire format for a fallback than for the same model as primary."""

    route: Route
    is_primary: bool
    config: Data


@dataclass(frozen=True)
class Probe:
    slot: Slot
    status: str
    seconds: float
    detail: str

    def as_json(self) -> Data:
        route = self.slot.route
        found = {"status": self.status, "seconds": self.seconds, "detail": self.detail}
        return {"provider": route.provider, "model": route.model, **found}

    def __str__(self) -> str:
        return f"{self.slot.route}: {self.status}" + (f" ({self.detail})" if self.detail else "")


def slots(config: Data) -> list[Slot]:
    return [Slot(route, index == 0, config) for index, route in enumerate(chain.of(config))]


def run(agent: Agent, wanted: list[Slot], timeout: float = TIMEOUT) -> list[Probe]:
    """All at once, each on its own."""
    request = [
        {"entry": chain.as_fallback(slot.route), "is_primary": slot.is_primary, "config": yamlfile.dump(slot.config)}
        for slot in wanted
    ]
    outcomes = bridge.call(agent, "probe", {"slots": request, "timeout": timeout}, timeout=timeout + 120)["outcomes"]
    secrets, probes = agent.secrets(), []
    for slot, outcome in zip(wanted, outcomes, strict=True):
        status, detail = verdict.of(outcome)
        detail = redact.text(" ".join(detail.split()), secrets)[:_LONGEST_DETAIL]
        if status == "no-credential" and providers.needs_login(slot.route.provider):
            detail = f"not logged in. Run: {providers.login_command(slot.route.provider)}"
        seconds = outcome.get("seconds", timeout if status == "timeout" else 0)
        probes.append(Probe(slot, status, round(seconds, 2), redact.printable(detail)))
    return probes


def remember(agent: Agent, probes: list[Probe]) -> None:
    """The caller holds the lock."""
    record = files.read_record(agent.state_dir / "probes.json")
    for probe in probes:
        record[_key(probe.slot)] = {"status": probe.status, "at": int(time.time())}
        if probe.status == "entitlement":
            broken.add(agent, probe.slot.route, probe.detail, "learned")
        elif probe.status == "ok":
            broken.remove(agent, probe.slot.route, only="learned")
    files.write_record(agent.state_dir / "probes.json", record, 0o600)


def last(agent: Agent, slot: Slot) -> Data | None:
    found = files.read_record(agent.state_dir / "probes.json").get(_key(slot))
    return found if isinstance(found, dict) and "status" in found and isinstance(found.get("at"), int) else None


def _key(slot: Slot) -> str:
    where = files.digest(slot.route.endpoint.get("base_url"))[:8]
    return f"{slot.route} at {where} as {'primary' if slot.is_primary else 'fallback'}"
