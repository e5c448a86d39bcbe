"""How a model is billed, and making sure, before a change, that a spend cap can count each metered one."""

from collections.abc import Mapping, Sequence

from hermesctl import bridge
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.contract import billing, chain, providers
from hermesctl.hermes import spend
from hermesctl.hermes.agent import Agent


def billing_of(agent: Agent, route: chain.Route, config: Data) -> str:
    declared = spend.entries() if agent.is_hosted else []
    entry = billing.identify(declared, route.provider, route.model, chain.address(config, route))
    if entry.price or (entry.base_url and entry.billing == "metered"):
        return entry.billing
    known = providers.IN_EVERY_RELEASE if chain.named_endpoint(config, route.provider) else providers.BUILT_IN
    return known[route.provider].billing if route.provider in known else "own endpoint"


def require(agent: Agent, entries: Sequence[Data], variables: Mapping[str, str], state: str) -> None:
    """Raise a Failure unless Hermes finds a price for each entry. `state` says what has been left unchanged."""
    found = bridge.call(agent, "prices", {"entries": entries, "variables": dict(variables)}) if entries else {}
    if unpriced := [entries[index] for index in found.get("unpriced", ())]:
        causes = [
            "{setting}: no price is known for {model} on {provider}, so hermes_spend could not count it.".format(**each)
            for each in unpriced
        ]
        raise Failure("\n".join([*causes, f"{state}{billing.HOW_TO_PRICE} Then run: hermes-host up"]))


def require_for_a_switch(agent: Agent, config: Data, routes: Sequence[chain.Route]) -> None:
    """Refuse routes that the gateway would refuse to call under the host's cap."""
    if agent.is_hosted and spend.caps():
        declared = billing.resolved(spend.entries(), agent.variables())
        entries = [billing.to_look_up("Refused", route, config, declared) for route in routes]
        require(agent, list(filter(None, entries)), {}, "The chain is unchanged. ")
