"""Whether each route to a model resolves and has a credential, and which routes are in no chain."""

import difflib
from collections.abc import Iterator
from unicodedata import normalize

from hermesctl.audit.context import AuditContext
from hermesctl.base.files import Data
from hermesctl.contract import chain, providers
from hermesctl.contract.findings import Finding, finding
from hermesctl.services.models import auxiliary


def resolving(context: AuditContext) -> Iterator[Finding]:
    if context.syntax_errors and not context.config:
        return
    answer = context.rehearsed("routes")
    troubles = [(route, _trouble(context, route)) for route in answer["routes"]]
    yield from (trouble for _, trouble in troubles if trouble)
    in_the_chain = [(route, trouble) for route, trouble in troubles if route["use"] in auxiliary.IN_THE_CHAIN]
    # A login can only be made once the host is there, so the first converge has to pass without it.
    if all(
        (route["problem"] or route["unset"]) and trouble and not providers.needs_login(route["proper"])
        for route, trouble in in_the_chain
    ):
        # A unit or a shell may yet give keys to a gateway that someone else starts.
        has_a_provider = any(each["proper"] for each, _ in in_the_chain)
        may_get_keys = has_a_provider and not (context.agent.is_hosted or context.gateway)
        yield finding("model.none", "No entry of the chain resolves, so the agent cannot answer.", warns=may_get_keys)
    yield from (finding("model.side", auxiliary.describe(each)) for each in auxiliary.outside_the_chain(answer))


def _trouble(context: AuditContext, route: Data) -> Finding | None:
    name, proper = route["provider"], route["proper"]
    use = "" if route["use"] in auxiliary.IN_THE_CHAIN else f" It serves {route['use']}."
    if route["use"] == "primary" and not route["model"] and not route["problem"]:
        return finding("config.route", "model.default names no model, so Hermes or the provider picks one.")
    if route["unset"]:
        return finding("login.missing", f"{name} needs {route['unset']}.{use}")
    if not route["problem"] or context.agent.has_login(proper or name):
        return None
    if not proper:
        near = difflib.get_close_matches(normalize("NFKC", name), providers.BUILT_IN, 1, 0.7)
        advice = f" Write {near[0]}." if near and name not in providers.BUILT_IN else ""
        return finding("config.route", f"{name} is not a provider in this release of Hermes.{advice}{use}")
    known = providers.Provider() if route["is_own"] else providers.BUILT_IN.get(proper, providers.Provider())
    if known.oauth:
        fix = f"On the host, run: {providers.login_command(proper)}"
        return finding("login.missing", f"{proper} is not logged in.{use}", fix)
    if known.keys and not any(map(context.variables.get, known.keys)):
        return finding("login.missing", f"{proper} needs {' or '.join(known.keys)}.{use}")
    return finding("config.route", f"{route['model']} on {name} does not resolve: {route['problem']}.{use}")


def leftovers(context: AuditContext) -> Iterator[Finding]:
    if chain.incomplete(context.merged):
        yield finding("config.route", "Hermes skips a fallback that lacks provider or model.")
    if context.merged.get("fallback_model") and context.merged.get("fallback_providers"):
        yield finding("config.route", "A leftover fallback_model is appended to fallback_providers.")
    for route in chain.of(context.merged)[:1]:
        address, resolved = str(route.endpoint.get("base_url", "")), context.rehearsed("routes")["routes"][0]
        provider = "" if resolved["is_own"] else resolved["proper"] or ""
        owner = next((name for host, name in providers.HOSTS.items() if f"//{host}" in address), provider)
        if provider in providers.BUILT_IN and not provider.startswith(owner):
            message = f"model.base_url is that of {owner}, which would get the key of {route.provider}."
            yield finding("config.route", message)


def exhausted(context: AuditContext) -> Iterator[Finding]:
    for name in dict.fromkeys(context.rehearsed("routes")["exhausted"]):
        yield finding("login.exhausted", f"Hermes has marked each credential of {name} as exhausted or dead.")
