"""Proving what a converge is about to put in place: model entries, their keys and prices, and bot tokens.

Only what is new is proved.
"""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any

from hermesctl import bridge
from hermesctl.base import envfile, files, references, tree, yamlfile
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.base.run import Level, Loaded, Run
from hermesctl.bridge import api
from hermesctl.broker.swapping import advice
from hermesctl.contract import chain, managed, providers, tasks
from hermesctl.contract.desired import Config
from hermesctl.hermes import applied, brokered
from hermesctl.hermes.agent import Agent
from hermesctl.hermes.keys import Keys, store_of
from hermesctl.services.broker import trial
from hermesctl.services.configuration import home, pools
from hermesctl.services.gateway import tokens
from hermesctl.services.gateway.tokens import SKIP, Settings, is_fenced
from hermesctl.services.models import prices, probe
from hermesctl.services.models.probe import Probe, Slot

_OWED = "owed: "


def before_the_change(
    hosted: Agent,
    desired: tasks.Configuration,
    run: Run,
    *,
    loses_a_ca: bool = False,
    pruned: Collection[str] = (),
    broker: trial.Planned | None = None,
) -> None:
    earlier, broker = applied.before(desired), broker or trial.Planned.live()
    with hosted.acting():
        live, own_text = yamlfile.read(hosted.config_file), files.read_text(hosted.home / ".env")
        config = home.planned(hosted, desired, earlier.models if earlier else None)
        pooled = pools.beside_declared_keys(hosted, desired, lambda: config, run)
        store = pools.without(store_of(hosted), (each for each, _ in pooled))
    own_after = envfile.without(own_text, [*home.shadowing_variables(own_text, desired), *pruned])
    variables = envfile.parse(own_after) | desired.env | run.secrets
    before = envfile.parse(own_text) | hosted.managed_variables()
    # A key that has been outranked so far has never been sent.
    changed = _differing(before, variables) | {name for each, names in pooled if not each.is_spare for name in names}
    changed |= _differing(brokered.real_keys(), broker.keys)  # their placeholders stay the same
    state = "The models, keys and settings on the host are unchanged. " if earlier else ""
    new = [each for each in desired.unpriced if not earlier or each not in earlier.unpriced]
    _find_prices(hosted, new, variables, run, state)

    proven = None if loses_a_ca else earlier  # any of them may have depended on it
    slots = _new_slots(hosted, _slots(live, proven) if proven else [], _slots(config, desired), changed)
    slots = [slot for slot in slots if not {_name(slot), _OWED + _name(slot)} & set(run.proved)]
    platforms = [
        name
        for name in tokens.platforms(desired)
        if name not in run.proved and (name not in tokens.platforms(proven) or changed & tokens.variables_of(name))
    ]
    if not (unproved := [*map(_name, slots), *(f"the bot token for {name}" for name in platforms)]):
        return
    run.proved += [*map(_name, slots), *platforms]
    if not run.may_probe:
        run.warn(f"probes are turned off, so this is not proved: {'; '.join(unproved)}.")
    elif run.check:
        run.note(f"A real run would first prove: {'; '.join(unproved)}.", level=Level.NOTICE)
    else:
        run.progress(run.step_name, f"prove {'; '.join(unproved)}")
        with _unless_hermes_lacks_a_name(run):
            tokens.prove(hosted, platforms, Settings(config, variables), run, broker.keys)
        hosted.managed_dir.mkdir(exist_ok=True)
        shown = {
            hosted.home / ".env": own_after,
            hosted.managed_dir / ".env": managed.env_text(desired.env | run.secrets),
            hosted.managed_dir / "config.yaml": managed.config_text(desired.managed),
        }
        if pooled:  # a spare key must not answer for the declared one either
            shown[hosted.home / "auth.json"] = json.dumps(store)
        keys = Keys(desired.env | run.secrets, envfile.parse(own_after), store, desired.models)
        was_waiting = chain.of(live)[0].provider if chain.of(live) and earlier else None
        with broker.running() if slots else nullcontext([]) as properties:
            probes = _probed(hosted, slots, run, shown=shown, secrets=run.secrets, keys=keys, properties=properties)
        for found in probes:
            if held := broker.keys.keys() & keys.for_route(found.slot.route, found.slot.config).keys():
                is_the_agents = before.get(name := min(held)) == broker.keys[name]
                found = _with_the_brokers_part(hosted, found, name, is_the_agents=is_the_agents)
            if _awaits_a_login(found) and (not earlier or found.slot.route.provider == was_waiting):
                continue  # the audit ends the run with the command for it
            if _may_pass_after_the_change(hosted, found, run):
                run.proved.append(_OWED + _name(found.slot))
            else:
                _judge(hosted, found, run, state)


def _with_the_brokers_part(hosted: Agent, found: Probe, name: str, *, is_the_agents: bool) -> Probe:
    """Add to a failure whether the broker is its cause. That can be tried only with a key that the agent still has."""
    if found.status == "ok" or "hermes_broker" in found.detail:
        return found
    if not is_the_agents:
        return replace(found, detail=f"{found.detail} {advice(name)}".strip())
    if probe.run(hosted, [found.slot])[0].status != "ok":
        return found
    remedy = f"It fails only through the broker. To leave this key with the agent, list {name} in hermes_broker.except"
    return replace(found, detail=f"{found.detail} {remedy}".strip())


def _find_prices(hosted: Agent, entries: list[Data], variables: dict[str, str], run: Run, state: str) -> None:
    """Look up each price once in a run, even with probes off: that calls no model."""
    named = {"the price of {model} on {provider}".format(**each): each for each in entries}
    if not (due := [name for name in named if name not in run.proved]):
        return
    run.proved += due
    if run.check:
        run.note(f"A real run would first look up: {'; '.join(due)}.", level=Level.NOTICE)
    else:
        prices.require(hosted, [named[name] for name in due], variables, state)


def what_is_owed(hosted: Agent, run: Run) -> None:
    """Make the proofs that had to wait for the new release or the new egress rules."""
    if not (owed := [each for each in run.proved if each.startswith(_OWED)]):
        return
    with hosted.acting():
        every = _slots(yamlfile.read(hosted.config_file), hosted.declared.required(Config))
    slots = [slot for slot in every if _OWED + _name(slot) in owed]
    run.proved[:] = [each for each in run.proved if each not in owed]
    for found in _probed(hosted, [replace(slot, is_full=True) for slot in slots], run):
        _judge(hosted, found, run, "")


def after_a_rollback(hosted: Agent, tried: Settings, earlier: Settings) -> list[str]:
    """Return warnings about the earlier models and keys, which the run may have been meant to replace."""
    changed = _differing(tried.variables, earlier.variables)
    if not _new_slots(hosted, probe.slots(tried.config), probe.slots(earlier.config), changed):
        return []
    if not (probes := _probed(hosted, probe.slots(earlier.config), run := Run())):
        return list(map(str, run.notes))
    failing = [str(found) for found in probes if found.status not in ("ok", "skipped")]
    if len(failing) == len(probes):
        raise Failure(f"none of the earlier models answers with its earlier key. {'; '.join(failing)}.")
    return [f"Warning: with the earlier settings and keys, {each}." for each in failing]


@contextmanager
def _unless_hermes_lacks_a_name(run: Run) -> Iterator[None]:
    """Warn that a proof cannot be made on this release, so that a harmless rename in Hermes blocks nobody."""
    try:
        yield
    except api.Missing as missing:
        run.warn(str(missing))


def _probed(hosted: Agent, slots: list[Slot], run: Run, **options: Any) -> list[Probe]:
    with _unless_hermes_lacks_a_name(run):
        return probe.run(hosted, slots, **options)
    return []


def _differing(before: dict[str, str], after: dict[str, str]) -> set[str]:
    return {name for name in {*before, *after} if before.get(name) != after.get(name)}


def _judge(hosted: Agent, found: Probe, run: Run, state: str) -> None:
    if found.status == "ok" and found.is_of_a_spare:
        run.warn(f"the declared key is not proved. {found}.")
    elif found.status == "ok":
        run.note(f"Proved with a real turn: {_name(found.slot)}.")
    elif job := found.slot.job:
        raise Failure(f"hermes_cron.{job}.model: it fails. {found}.\n{state}Correct the entry or its key. {SKIP}")
    elif found.slot.is_primary:
        raise Failure(f"hermes_models: the primary fails. {found}.\n{state}Correct the entry or its key. {SKIP}")
    else:
        run.warn(f"the fallback {found}.")
    with hosted.editing():
        probe.remember(hosted, [found])


def _name(slot: Slot) -> str:
    if slot.job:
        return f"{slot.route}, for the cron job {slot.job}"
    return f"{slot.route}, as {'the primary' if slot.is_primary else 'a fallback'}"


def _awaits_a_login(found: Probe) -> bool:
    return found.status == "no-credential" and providers.needs_login(found.slot.route.provider)


def _may_pass_after_the_change(hosted: Agent, found: Probe, run: Run) -> bool:
    """Return whether the earlier release may lack the provider, or the earlier egress rules keep it out."""
    if Loaded.RELEASE in run.reloads and re.search("No module named|package is required", found.detail):
        return True
    if found.status in ("unavailable", "timeout") and not found.was_reached:
        return is_fenced(hosted)
    return found.status in ("no-credential", "bad-reply") and Loaded.RELEASE in run.reloads


def _slots(config: Data, declared: Config) -> list[Slot]:
    return [*probe.slots(config), *probe.of_jobs(config, declared.job_models)]


def _new_slots(hosted: Agent, live: list[Slot], slots: list[Slot], changed: set[str]) -> list[Slot]:
    known = [_definition(slot) for slot in live]
    read: Data = {}
    if changed and any(_definition(slot) in known for slot in slots):
        names = sorted({slot.route.provider for slot in slots})
        read = bridge.call(hosted, "models", {"variables_of": names})["variables"]
    return [
        replace(slot, is_full=True)
        for slot in slots
        if _definition(slot) not in known or changed & {*_variables_of(slot), *read.get(slot.route.provider, ())}
    ]


def _definition(slot: Slot) -> Data:
    """Return all that the config says about a slot."""
    own = {
        key: value
        for key, value in chain.normalised(slot.config)["model"].items()
        if ("model", key) not in chain.CHAIN_KEYS
    }
    return {
        "entry": slot.route.as_entry(),
        "endpoint": chain.named_endpoint(slot.config, slot.route.provider),
        "as_primary": own if slot.is_primary else None,
    }


def _variables_of(slot: Slot) -> set[str]:
    """Return those beside Hermes' registry, which lacks OpenRouter and the user's own endpoints."""
    names = {f"{slot.route.provider}_{ending}".upper().replace("-", "_") for ending in ("api_key", "base_url")}
    for key, text in tree.strings(_definition(slot)):
        names |= {text} if key[-1] in ("key_env", "api_key_env") else set(references.variables(text))
    return names
