"""Which model answers real turns, whether its login holds, and what it costs."""

from collections.abc import Iterator
from dataclasses import replace

from hermesctl.base import files, tree
from hermesctl.contract import billing, providers
from hermesctl.contract.findings import CATALOGUE, finding, some
from hermesctl.hermes import spend, traffic
from hermesctl.services.monitor.context import MonitorContext, clock
from hermesctl.services.monitor.state import Problem
from hermesctl.services.usage import ledger

_WARNS_AT = 0.8


def in_words(found: traffic.Fallback) -> str:
    return f"fallback since {clock(found.since)}: primary {_reason(found.reason)}"


def answers(context: MonitorContext) -> Iterator[Problem]:
    _forget_what_is_over(context)
    if (turn := context.history.last_turn) and turn.reason:
        message = f"The last turn, at {clock(turn.at)} on {turn.source[:40]}, got no answer from any model."
        fix = CATALOGUE["spend.capped"][2] if turn.reason == "capped" else None
        yield Problem(finding("model.unanswered", f"{message} {turn.model[:200]} is {_reason(turn.reason)}.", fix))
    if found := context.history.fallback:
        yield Problem(finding("model.fallback", f"On a {in_words(found)}. {found.model[:200]} answers."))


def _forget_what_is_over(context: MonitorContext) -> None:
    """Erase a fallback or a refusal that is over, or it would come back with the earlier primary or the next cap."""
    primary, is_capped = [route.model for route in context.routes[:1]], bool(spend.reached())

    def without(history: traffic.History) -> traffic.History:
        over = (each := history.fallback) and ([each.primary] != primary or (each.reason == "capped" and not is_capped))
        is_lifted = history.last_turn and history.last_turn.reason == "capped" and not is_capped
        return replace(history, fallback=None if over else each, last_turn=None if is_lifted else history.last_turn)

    if (kept := without(context.history)) != context.history:
        context.history = kept
        with context.hosted.acting(), traffic.editing(traffic.History, context.hosted.home) as history:
            vars(history).update(vars(without(history)))


def logins(context: MonitorContext) -> Iterator[Problem]:
    """Report each login that has worked and no longer does. The audit reports one that was never made."""
    wanted = sorted({route.provider for route in context.routes if providers.needs_login(route.provider)})
    with context.hosted.acting():
        store = files.read_json(context.hosted.home / "auth.json")
        present = [name for name in wanted if context.hosted.has_login(name)]
    context.state.logins = [name for name in wanted if name in (*present, *context.state.logins)]
    for name in context.state.logins:
        pool = tree.get(store, ("credential_pool", name), None) or []
        if name not in present or (pool and all(map(_is_refused, pool))):
            fix = f"Run: hermes-host login HOST {name}"
            yield Problem(finding("login.lost", f"The login to {name} no longer works.", fix), name)


def _is_refused(credential: files.Data) -> bool:
    """Return whether the provider refuses a credential, as opposed to its quota being used up."""
    status = credential.get("last_status")
    return status == "dead" or (status == "exhausted" and credential.get("last_error_code") == 401)


def spending(context: MonitorContext) -> Iterator[Problem]:
    ledger.sample(context.hosted)
    for period in spend.periods():
        if period.cap and period.usd >= round(_WARNS_AT * period.cap, 8):
            spent = f"{billing.dollars(period.usd)} of the {period.name} cap of {billing.dollars(period.cap)} is spent."
            if period.is_capped:
                found = finding("spend.capped", f"{spent} No metered model answers until {period.end}.")
            else:
                found = finding("spend.near", spent)
            yield Problem(found, period.name, f"spend {period.name}")
    if context.declared.watch.spend:
        priced = {(each.provider, each.model) for each in context.declared.watch.models if each.price}
        # A price that has been declared since mends it, unless the provider sends no figures to apply it to.
        if unpriced := [
            "{model} on {provider}".format_map(row)
            for row in ledger.unpriced_today(context.hosted)
            if (row["provider"], row["model"]) not in priced or not row["input_tokens"]
        ]:
            yield Problem(finding("spend.unpriced", f"The cap does not count today's calls to {some(unpriced, 3)}."))


def _reason(key: str) -> str:
    return traffic.REASONS.get(key, traffic.REASONS["other"])
