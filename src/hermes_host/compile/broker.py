"""hermes_broker: what the broker is told, and the placeholders that the agent gets."""

import re
from collections.abc import Iterator, Mapping

from hermes_host.compile import bindings
from hermes_host.compile.draft import Draft
from hermes_host.declaration.pins import releases
from hermes_host.declaration.problems import Problem
from hermesctl.base import redact, references, tree
from hermesctl.base.files import Data
from hermesctl.contract import billing, broker, chain, desired, providers
from hermesctl.contract.broker import Binding


def add(
    draft: Draft,
    with_keys: list[Binding],
    gateway: desired.Gateway,
    routes: list[chain.Route],
    job_models: dict[str, Data],
) -> desired.Broker | None:
    declaration = draft.declaration
    if not declaration.broker:
        return None
    _refuse_other_proxies(draft)
    _refuse_placeholders_that_would_stay(draft, with_keys)
    if declaration.sandbox and (declaration.broker.secrets or gateway.closes_public):
        message = "does not serve the terminal in hermes_sandbox, which can use neither its secrets nor a named host."
        draft.warn(("hermes_broker",), message)
    allow = None
    if gateway.closes_public:
        allow = list(dict.fromkeys([*(gateway.egress or ()), *bindings.needed_hosts(draft, routes, job_models)]))
        if declaration.release and releases.has_an_installer(declaration.release):
            message = "also holds for this release's installer, which runs as the agent."
            draft.warn(("hermes_egress", "public"), f"{message} Open it for the run that upgrades Hermes.")
    return desired.Broker(bindings=with_keys, allow=allow, models=_models(draft, with_keys, gateway.watch.models))


def with_placeholders(declared: desired.Broker | None, secrets: Mapping[str, str]) -> dict[str, str]:
    """Return the secrets as a host gets them. Only the broker's resource asks for the real keys' names."""
    held = {name: key for name, key in secrets.items() if declared and name in declared.names}
    placeholders = {name: broker.placeholder(name, key) for name, key in held.items()}
    return {**secrets, **placeholders, **{broker.SECRET + name: key for name, key in held.items()}}


def unfit_keys(state: desired.Desired, secrets: Mapping[str, str]) -> Iterator[Problem]:
    """Yield what only the values show."""
    held = state.broker.names if state.broker else []
    for name, key in ((name, secrets[name]) for name in held if name in secrets):
        place, leave_out = ("hermes_secrets", name), f"List {name} in hermes_broker.except."
        others = (each for each in state.config.secret_names if each not in held)
        if len(key) < redact.SHORTEST_SECRET:
            yield Problem(place, f"is too short for the broker, which would mask it in ordinary text. {leave_out}")
        elif not key.isascii() or (name == "SLACK_BOT_TOKEN" and "," in key):
            yield Problem(place, f"is not one key that a header can hold. {leave_out}")
        elif twin := next((each for each in others if key in secrets.get(each, "")), None):
            yield Problem(place, f"is also in {twin}, which the agent can read. Give that one a key of its own.")


def _models(draft: Draft, with_keys: list[Binding], declared: list[billing.Entry]) -> list[billing.Entry]:
    """Return the chain's entries, and one for each other model of a brokered provider that the release prices."""
    held, listed = {each.provider for each in with_keys}, []
    for key, rates in draft.known.prices.items():
        provider, _, model = key.partition(" ")
        if provider in held and providers.BUILT_IN[provider].billing == "metered":
            price = billing.Price(*map(float, rates.split()))
            listed.append(billing.Entry(provider=provider, model=model, billing="metered", listed_price=price))
    return [*billing.resolved(declared, draft.env), *listed]


def _refuse_other_proxies(draft: Draft) -> None:
    declaration = draft.declaration
    names = (name for name in (*filter(declaration.env.get, declaration.env), *declaration.secrets))
    keys = [draft.as_written((name,)) for name in names if re.fullmatch(r"(?i)(?!no_)\w+_proxy", name)]
    keys += [("hermes_config", *key) for key, _ in tree.strings(declaration.config) if key[-1] == "proxy_url"]
    for key in keys:
        draft.refuse(key, "would lead calls past the broker, with placeholders for keys. Remove it, or hermes_broker.")


def _refuse_placeholders_that_would_stay(draft: Draft, with_keys: list[Binding]) -> None:
    """Refuse a brokered key where a remote MCP server would get only its placeholder."""
    for server, entry in tree.section(draft.home, "mcp_servers").items():
        place = next(bindings.at(draft, str(entry.get("url", "")).partition("?")[0], name="", kind="lab"), None)
        for key, text in tree.strings({each: entry.get(each) for each in ("url", "headers")}):
            for name in references.variables(text):
                own = [each for each in with_keys if each.name == name]
                there = (each for each in own if place and each.is_at(place.host, place.port, is_tls=place.is_tls))
                if own and not any(key[0] == "headers" and key[-1].lower() in each.headers for each in there):
                    message = f"would get a placeholder, as the broker does not send {name} there."
                    advice = f"Use a key of its own, or list {name} in hermes_broker.except."
                    draft.refuse(draft.as_written(("mcp_servers", server, *key)), f"{message} {advice}")
