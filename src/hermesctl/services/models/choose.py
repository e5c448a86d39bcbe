"""From what the user typed to routes, and from a route to a new chain."""

from hermesctl import bridge
from hermesctl.base import tree
from hermesctl.base.errors import BadInput
from hermesctl.base.files import Data
from hermesctl.contract import chain, providers
from hermesctl.contract.chain import Route
from hermesctl.hermes.agent import Agent


def in_chain(routes: list[Route], model: str, provider: str | None) -> Route | None:
    matches = [route for route in routes if route.is_named(model, provider)]
    if len({route.provider for route in matches}) > 1:
        raise BadInput(f"{model} is in the chain on several providers.\nChoose one with --provider.")
    return next(iter(matches), None)


def candidate(agent: Agent, config: Data, model: str, provider: str | None, endpoint: Data) -> Route:
    """Return the route that was typed. It has the endpoint of the chain's entry on the same provider."""
    routes = chain.of(config)
    provider = provider and provider_name(agent, config, provider)
    if not endpoint and (known := in_chain(routes, model, provider)):
        return known
    if not provider:
        raise BadInput(f"{model} is not in the chain, so name its provider with --provider.")
    if endpoint:
        if provider != "custom" or "base_url" not in endpoint:
            raise BadInput("--base-url and --key-env go with --provider custom, and --key-env needs --base-url.")
        return Route(provider, model, endpoint)
    sibling = next((route for route in routes if route.provider == provider), None)
    if provider == "custom" and sibling is None:
        raise BadInput("A custom provider needs --base-url, and --key-env if it takes a key.")
    return Route(provider, model, dict(sibling.endpoint) if sibling else {})


def provider_name(agent: Agent, config: Data, typed: str) -> str:
    """Spell a provider as the chain or Hermes does, so that an alias cannot slip past the broken models."""
    listed = config.get("custom_providers")
    own = [
        *(route.provider for route in chain.of(config)),
        *tree.section(config, "providers"),
        *(f"custom:{tree.get(entry, ('name',), '')}" for entry in (listed if isinstance(listed, list) else ())),
    ]
    for name in map(str, (*own, "custom", *providers.IN_EVERY_RELEASE)):
        if chain.plain_provider(name) == chain.plain_provider(typed):
            return name
    if proper := bridge.call(agent, "models", {"name_of": typed})["name"]:
        return str(proper)
    usual = ", ".join(sorted({*own, *providers.IN_EVERY_RELEASE}))
    raise BadInput(f"{typed} is not a provider that Hermes knows in this release.\nTry one of: {usual}.")


def promoted(routes: list[Route], route: Route) -> list[Route]:
    """Make a route the primary. A fallback swaps places with the old primary, and any other route replaces it."""
    return [route, *(routes[0] if other == route else other for other in routes[1:])]


def placed(routes: list[Route], route: Route, position: int | None) -> list[Route]:
    """Return the chain with `route` as fallback number `position`, or as the last."""
    primary, *fallbacks = routes
    others = [other for other in fallbacks if other != route]
    if position is not None and not 1 <= position <= len(others) + 1:
        raise BadInput(f"The position must be from 1, the first fallback, to {len(others) + 1}.")
    others.insert(len(others) if position is None else position - 1, route)
    return [primary, *others]
