"""What each model costs, for the caps on spending."""

from dataclasses import replace

from hermes_host.compile.draft import Draft
from hermes_host.declaration.model import Model
from hermesctl.base import references, tree
from hermesctl.base.files import Data
from hermesctl.contract import billing, chain, providers
from hermesctl.contract.desired import Watch


def entries(draft: Draft) -> list[billing.Entry]:
    """Return how each model of the chain is billed."""
    found = [_entry(draft, each) for each in draft.models]
    if draft.declaration.spend.caps() and not any(each.billing in ("metered", "unknown") for each in found):
        message = "covers no entry of hermes_models, as none is metered. If an endpoint of yours is, give it a price."
        draft.warn(("hermes_spend",), message)
    return found


def unpriced(draft: Draft, watch: Watch, job_models: dict[str, Data]) -> list[Data]:
    """Return the declared models that a cap can count only if Hermes finds their price on the host."""
    if not watch.spend:
        return []
    routes = {
        f"hermes_models[{index}]": chain.Route.from_entry(each.model_dump(exclude={"price"}, exclude_none=True))
        for index, each in enumerate(draft.models)
    }
    routes |= {f"hermes_cron.{job}.model": chain.Route.from_entry(entry) for job, entry in job_models.items()}
    routes |= _auxiliary_routes(draft, primary=routes["hermes_models[0]"])
    found = (billing.to_look_up(setting, route, draft.home, watch.models) for setting, route in routes.items())
    return list(filter(None, found))


def _auxiliary_routes(draft: Draft, primary: chain.Route) -> dict[str, chain.Route]:
    """Return those that name a model, by setting. For the others, only the gateway sees which one Hermes picks."""
    config, routes = draft.declaration.config, {}
    provider, model = (draft.configured("cron", name) for name in ("model_provider", "model"))
    for key, entry in (chain.auxiliary_routes(config) | {("cron",): {"provider": provider, "model": model}}).items():
        if entry.get("model"):
            name = draft.provider(str(entry.get("provider") or ("custom" if entry.get("base_url") else "")))
            route = chain.Route.from_entry(entry | {"provider": name})
            follows = billing.is_unnamed(route.provider)
            routes[f"hermes_config.{tree.dotted(key)}"] = replace(primary, model=route.model) if follows else route
    return routes


def _entry(draft: Draft, model: Model) -> billing.Entry:
    is_built_in = model.provider in draft.known.providers
    endpoint = chain.named_endpoint(draft.home, model.provider) or {}
    address = model.base_url or endpoint.get("base_url") or ""
    has_a_key = model.key_env or endpoint.get("key_env") or endpoint.get("api_key")
    may_be_paid = has_a_key and billing.is_public(references.filled(str(address), draft.declaration.env))
    kind = "unknown" if may_be_paid and draft.declaration.spend.caps() else "self-hosted"
    if is_built_in:
        kind = providers.BUILT_IN[model.provider].billing
    price = listed = None
    if written := model.price:
        cached = written.input if written.cached_input is None else written.cached_input
        price = billing.Price(written.input, written.output, cached)
        kind = "metered" if written.input or written.output else "free"
    for key, rates in draft.known.prices.items() if kind == "metered" and not price else ():
        provider, _, name = key.partition(" ")
        if provider == model.provider and billing.is_same_model(name, model.model):
            listed = billing.Price(*map(float, rates.split()))
    return billing.Entry(
        provider=model.provider,
        model=model.model,
        billing=kind,
        base_url="" if is_built_in else str(address),
        price=price,
        listed_price=listed,
    )
