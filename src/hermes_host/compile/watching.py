"""What the minute's check needs: where to tell of trouble, what each model costs and what may be spent."""

import re
from collections.abc import Mapping
from dataclasses import replace
from string import Template

from hermes_host.compile import lint, models
from hermes_host.compile.chat import home_channel
from hermes_host.compile.draft import Draft
from hermes_host.declaration.model import Declaration, Model
from hermes_host.declaration.problems import Code, Key, Problem
from hermesctl.base import tree
from hermesctl.base.files import Data
from hermesctl.contract import billing, chain, providers
from hermesctl.contract.desired import HEARTBEAT, NOTIFY, REFERENCE, Watch


def add(draft: Draft, named: set[str]) -> tuple[Watch, set[str]]:
    """Also gives the secrets that only the alerts use, which the agent does not get."""
    declaration = draft.declaration
    entries = [_entry(draft, each) for each in models.entries(draft)]
    _check_the_caps(draft, entries)
    watch = Watch(
        daily_probe=declaration.audit.daily_probe,
        platforms=[name for name, each in declaration.chat.platforms().items() if home_channel(name, each)],
        urls=list(_written(declaration)),
        metrics=declaration.alerts.metrics,
        spend=declaration.spend.caps(),
        models=entries,
    )
    return watch, _only_roots(draft, named)


def unpriced(draft: Draft, watch: Watch, job_models: dict[str, Data]) -> list[Data]:
    """Return the declared models that a cap can count only if Hermes finds their price on the host."""
    if not watch.spend:
        return []
    routes = {
        f"hermes_models[{index}]": chain.Route.from_entry(each.model_dump(exclude={"price"}, exclude_none=True))
        for index, each in enumerate(models.entries(draft))
    }
    routes |= {f"hermes_cron.{job}.model": chain.Route.from_entry(entry) for job, entry in job_models.items()}
    routes |= _side_routes(draft, primary=routes["hermes_models[0]"])
    found = (billing.to_look_up(setting, route, draft.home, watch.models) for setting, route in routes.items())
    return list(filter(None, found))


def _side_routes(draft: Draft, primary: chain.Route) -> dict[str, chain.Route]:
    """Return those that name a model, by setting. For the others, only the gateway sees which one Hermes picks."""
    config, routes = draft.declaration.config, {}
    provider, model = (tree.get(config, ("cron", name), None) for name in ("model_provider", "model"))
    for key, entry in (chain.side_routes(config) | {("cron",): {"provider": provider, "model": model}}).items():
        if entry.get("model"):
            name = models.proper_name(draft, str(entry.get("provider") or ("custom" if entry.get("base_url") else "")))
            route = chain.Route.from_entry(entry | {"provider": name})
            follows = billing.is_unnamed(route.provider)
            routes[f"hermes_config.{tree.dotted(key)}"] = replace(primary, model=route.model) if follows else route
    return routes


def urls(declaration: Declaration, secrets: Mapping[str, str]) -> tuple[dict[str, str], list[Problem]]:
    """By key, the URLs whose secrets are at hand. Whoever has one can use it, so each is a secret as a whole."""
    values, found, problems = {**declaration.env, **secrets}, dict[str, str](), []
    for name, (key, text) in _written(declaration).items():
        if set(REFERENCE.findall(text)) <= values.keys():
            url = REFERENCE.sub(lambda reference: values[reference[1]], text)
            if name == HEARTBEAT and not re.fullmatch(r"https?://[^\s/]+[!-~]*", url):
                problems.append(Problem(key, "must give one URL that starts with http:// or https://. Correct it."))
            elif name != HEARTBEAT and not re.fullmatch(r"\w+://\S+", url):
                problems.append(Problem(key, "must give one Apprise URL, such as ntfys://HOST/TOPIC. Correct it."))
            elif name != HEARTBEAT and url in (value for other, value in found.items() if other != HEARTBEAT):
                problems.append(Problem(key, "repeats another URL, which would get each alert twice. Remove it."))
            found[name] = url
    return found, problems


def _written(declaration: Declaration) -> dict[str, tuple[Key, str]]:
    alerts = declaration.alerts
    found: dict[str, tuple[Key, str]] = {
        f"{NOTIFY}[{index}]": (("hermes_alerts", "notify", index), url) for index, url in enumerate(alerts.notify)
    }
    return found | ({HEARTBEAT: (("hermes_alerts", "heartbeat"), alerts.heartbeat)} if alerts.heartbeat else {})


def names_for_the_agent(draft: Draft) -> set[str]:
    """Each word that may be the name of a secret that the agent needs."""
    others = draft.declaration.model_dump(exclude={"alerts", "backup", "secrets", "audit"}, exclude_defaults=True)
    named = {word for _, text in tree.strings(others) for word in re.findall(r"\w+", text)}
    return named | draft.needed_secrets | {name for each in lint.keys_for_side_routes(draft).values() for name in each}


def _only_roots(draft: Draft, named: set[str]) -> set[str]:
    declaration, found = draft.declaration, set()
    for key, text in _written(declaration).values():
        for name in REFERENCE.findall(text):
            if name not in {*declaration.secrets, *declaration.env}:
                draft.refuse(
                    key, f"refers to ${{{name}}}, which is not set. Add it to hermes_secrets.", Code.MISSING_SECRET
                )
            elif name in declaration.env or name in named:
                draft.warn(key, f"uses {name}, which the agent has too. Give the alerts a secret of their own.")
            else:
                found.add(name)
    return found


def _entry(draft: Draft, model: Model) -> billing.Entry:
    is_built_in = model.provider in draft.known.providers
    endpoint = chain.named_endpoint(draft.home, model.provider) or {}
    address = model.base_url or endpoint.get("base_url") or ""
    has_a_key = model.key_env or endpoint.get("key_env") or endpoint.get("api_key")
    may_be_paid = has_a_key and billing.is_public(Template(str(address)).safe_substitute(draft.declaration.env))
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


def _check_the_caps(draft: Draft, entries: list[billing.Entry]) -> None:
    if draft.declaration.spend.caps() and not any(each.billing in ("metered", "unknown") for each in entries):
        message = "covers no entry of hermes_models, as none is metered. If an endpoint of yours is, give it a price."
        draft.warn(("hermes_spend",), message)
