"""Probing slots of the chain, and remembering what came of it."""

import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from hermesctl import bridge
from hermesctl.base import files, fingerprints, record, redact, yamlfile
from hermesctl.base.files import Data
from hermesctl.contract import chain, providers
from hermesctl.contract.chain import Route
from hermesctl.hermes.agent import Agent
from hermesctl.hermes.keys import Keys, Rival
from hermesctl.services.gateway import unit
from hermesctl.services.models import broken, verdict

TIMEOUT = 30.0
FULL_TIMEOUT = 180.0  # a model on a CPU takes minutes to read the real prompt
_LONGEST_DETAIL = 500  # Hermes' advice on a small window fits


@dataclass(frozen=True)
class Slot:
    """A route in its place. Hermes may use another wire format for a fallback than for the same model as primary."""

    route: Route
    is_primary: bool
    config: Data
    is_full: bool = False  # whether it gets a real turn, as opposed to a cheap one
    job: str = ""  # the cron job whose own model it is


@dataclass(frozen=True)
class Probe:
    slot: Slot
    status: str
    seconds: float
    detail: str
    tokens: int | None = None  # if the provider has counted them
    was_reached: bool = True
    digest: str = ""  # of the endpoint and the key that were probed
    is_of_a_spare: bool = False  # a spare key was sent, and not the declared one

    def as_json(self) -> Data:
        route = self.slot.route
        found = {"status": self.status, "seconds": self.seconds, "detail": self.detail, "tokens": self.tokens}
        return {"provider": route.provider, "model": route.model, **found}

    def __str__(self) -> str:
        return f"{self.slot.route}: {self.status}" + (f" ({self.detail})" if self.detail else "")


@dataclass(frozen=True)
class Result:
    status: str
    at: int


def slots(config: Data) -> list[Slot]:
    return [Slot(route, index == 0, config) for index, route in enumerate(chain.of(config))]


def of_jobs(config: Data, job_models: Mapping[str, Data]) -> list[Slot]:
    """Return a slot for each model that jobs have. Hermes resolves such a model as it does the primary."""
    first = {files.digest(entry): (job, Route.from_entry(entry)) for job, entry in reversed(list(job_models.items()))}
    return [Slot(route, True, chain.applied(config, [route]), job=job) for job, route in reversed(first.values())]


def declared_slots(agent: Agent, config: Data) -> list[Slot]:
    """Return the chain, and the declared jobs' models that are not in it."""
    declared = agent.declared.config()
    of_the_jobs = of_jobs(config, declared.job_models if declared else {})
    return [*slots(config), *(slot for slot in of_the_jobs if slot.route not in chain.of(config))]


def run(
    agent: Agent,
    wanted: list[Slot],
    timeout: float | None = None,
    *,
    shown: Mapping[Path, str] | None = None,
    secrets: Mapping[str, str] | None = None,
    keys: Keys | None = None,
    properties: Sequence[str] = (),
) -> list[Probe]:
    """Probe all slots at once. Hermes finds the text of `shown` in those files, which may hold `secrets` and `keys`.

    `properties` are further options of systemd-run.
    """
    started = {
        is_full: _begin(agent, [slot for slot in wanted if slot.is_full == is_full], timeout, shown or {}, properties)
        for is_full in {slot.is_full for slot in wanted}
    }
    outcomes = {is_full: iter(future.result()["outcomes"]) for is_full, future in started.items()}
    hidden = agent.secrets() | set((secrets or {}).values())
    with agent.acting():
        keys = keys or Keys.of(agent)
    return [_judged(slot, next(outcomes[slot.is_full]), hidden, keys) for slot in wanted]


def _begin(
    agent: Agent, alike: list[Slot], timeout: float | None, shown: Mapping[Path, str], properties: Sequence[str]
) -> Future[Data]:
    timeout = timeout or (FULL_TIMEOUT if alike[0].is_full else TIMEOUT)
    request = {
        "slots": [
            {"entry": chain.as_fallback(slot.route), "is_primary": slot.is_primary, "config": _alone(slot)}
            for slot in alike
        ],
        "config_file": agent.config_file,
        "files": {str(path): text for path, text in shown.items()},
        "is_full": alike[0].is_full,
        "timeout": timeout,
    }
    prefix = [*unit.same_environment(), *properties] if unit.can_lend_its_environment(agent) else []
    return bridge.begin(agent, "probe", request, prefix=prefix, timeout=10 * timeout + 120)


def _alone(slot: Slot) -> str:
    """Return the config, with no other model that could answer in its place."""
    return yamlfile.dump(chain.applied(slot.config, chain.of(slot.config)[:1]))


def _judged(slot: Slot, outcome: Data, secrets: set[str], keys: Keys) -> Probe:
    status, detail = verdict.of(outcome)
    declared = keys.for_route(slot.route, slot.config)
    if rival := _rival(slot, outcome.get("sent", []), keys):
        instead = f"Hermes sends {rival.name}, and not {' or '.join(declared)}."
        if not rival.is_spare:  # nothing was learnt of the declared key, so the model is not called broken either
            status, instead = "other-key", f"{instead} {rival.fix}"
        detail = f"{instead} {detail}"
    detail = " ".join(redact.text(detail, secrets).split())[:_LONGEST_DETAIL]
    if status == "no-credential" and providers.needs_login(slot.route.provider):
        detail = f"not logged in. Run: {providers.login_command(slot.route.provider)}"
    seconds = round(outcome.get("seconds", 0), 2)
    found = Probe(slot, status, seconds, redact.printable(detail), outcome.get("tokens"), "status" in outcome)
    return replace(found, digest=keys.digest(slot.route, slot.config), is_of_a_spare=bool(rival and rival.is_spare))


def _rival(slot: Slot, calls: list[list[str]], keys: Keys) -> Rival | None:
    """Return what the last call had in the place of the declared key."""
    declared = set(map(fingerprints.of, keys.for_route(slot.route, slot.config).values()))
    if not (declared and calls) or declared.intersection(calls[-1]):
        return None
    rival = keys.rival(calls[-1], slot.route, slot.config)
    return replace(rival, is_spare=True) if declared.intersection(calls[0]) else rival  # the declared one has failed


def remember(agent: Agent, probes: list[Probe]) -> None:
    """Store the results, and update the broken models. The caller holds the lock."""
    results = files.read_record(agent.state_dir / "probes.json")
    for probe in probes:
        results[_key(probe.slot)] = asdict(Result(probe.status, int(time.time()))) | {"of": probe.digest}
        if probe.status == "entitlement":
            broken.add(agent, probe.slot.route, probe.detail, "learned")
        elif probe.status == "ok":
            broken.remove(agent, probe.slot.route, only="learned")
    files.write_record(agent.state_dir / "probes.json", results, 0o600)


def last_result(agent: Agent, slot: Slot) -> Result | None:
    """Return the last result of this very entry, with the key that it has now."""
    found = files.read_record(agent.state_dir / "probes.json").get(_key(slot))
    digest = found.pop("of", None) if isinstance(found, dict) else None  # an earlier release stored none
    if not found or (digest and digest != Keys.of(agent).digest(slot.route, slot.config)):
        return None
    return record.entry(Result, found)


def _key(slot: Slot) -> str:
    where = files.digest(slot.route.endpoint.get("base_url"))[:8]
    return f"{slot.route} at {where} as {'primary' if slot.is_primary else 'fallback'}"
