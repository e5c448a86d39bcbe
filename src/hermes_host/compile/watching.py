"""What the minute's check needs: where to tell of trouble, what each model costs and what may be spent."""

import re
from collections.abc import Mapping

from hermes_host.compile import models, reading
from hermes_host.compile.chat import home_channel
from hermes_host.compile.draft import Draft
from hermes_host.declaration.model import Declaration, Model
from hermes_host.declaration.problems import Code, Key, Problem
from hermesctl.base import tree
from hermesctl.contract import billing, chain, providers
from hermesctl.contract.desired import HEARTBEAT, NOTIFY, REFERENCE, Watch


def add(draft: Draft) -> tuple[Watch, set[str]]:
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
    return watch, _only_roots(draft)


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
    return (
        named | draft.needed_secrets | {name for each in reading.keys_for_side_routes(draft).values() for name in each}
    )


def _only_roots(draft: Draft) -> set[str]:
    declaration, found, named = draft.declaration, set(), names_for_the_agent(draft)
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
    address = model.base_url or (chain.named_endpoint(draft.home, model.provider) or {}).get("base_url") or ""
    kind: str = providers.BUILT_IN[model.provider].billing if is_built_in else "self-hosted"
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
    caps = draft.declaration.spend.caps()
    for index, entry in enumerate(entries if caps else ()):
        if entry.billing == "metered" and not (entry.price or entry.listed_price):
            draft.warn(
                ("hermes_models", index),
                "is metered and has no known price, so hermes_spend counts it only if Hermes finds one online. "
                "Add price: {input: N, output: N}, in dollars for a million tokens.",
            )
    if caps and not any(each.billing == "metered" for each in entries):
        message = "covers no entry of hermes_models, as none is metered. If an endpoint of yours is, give it a price."
        draft.warn(("hermes_spend",), message)
