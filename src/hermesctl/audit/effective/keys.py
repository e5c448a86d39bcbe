"""The key that each route to a model sends, and the address that gets it."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from hermesctl.audit.effective.facet import Facet
from hermesctl.base import fingerprints, redact, references, tree
from hermesctl.base.files import Data
from hermesctl.contract import chain, providers
from hermesctl.contract.chain import Route
from hermesctl.contract.findings import Finding, finding
from hermesctl.hermes import keys
from hermesctl.hermes.keys import Keys

if TYPE_CHECKING:
    from hermesctl.audit.context import AuditContext


class _Keys(Facet):
    name, finding_id = "keys", "effect.key"

    def request(self, context: "AuditContext", *, is_baseline: bool) -> Data:
        return {"anew": _may_differ(context)} if is_baseline else {}

    def findings(self, context: "AuditContext") -> Iterator[Finding]:
        effective, baseline = context.rehearsed(self.part), context.rehearsed(self.baseline_part)
        known, routes = Keys.of(context.agent), dict(keys.routes(context.merged, context.jobs))
        spares = {}
        for use, call in effective.items():
            route = routes.get(use) or Route(call["provider"], call["model"], {})
            declared = known.for_route(route, context.as_declared) if use in routes else {}
            where = f"{route.model or 'A model'} on {route.provider} ({use})"
            yield from _key(context, known, where, route, call, declared, baseline.get(use, {}).get("keys", []))
            address = use in routes and _written_address(context, route)
            if address := address or baseline.get(use, {}).get("address"):
                yield from _address(context, known, where, call["address"], address)
            for each in known.pooled(route, context.merged) if declared else ():
                if each.is_spare and each.fingerprint not in call["keys"]:
                    spares[str(each)] = " or ".join(declared)
        for spare, variable in spares.items():
            yield finding("effect.spare_key", f"If {variable} is refused or used up, Hermes sends {spare}.")


def _may_differ(context: "AuditContext") -> bool:
    """Return whether the home has anything that the baseline lacks, and that can steer a route."""
    if keys.has_added_keys(keys.store_of(context.agent)):
        return True
    if not context.declared:
        return False
    own, declared = (
        [config.get("providers") or None, config.get("custom_providers") or None, chain.auxiliary_routes(config)]
        for config in (context.merged, context.as_declared)
    )
    variables = context.own_variables.items()
    return own != declared or any("://" in value or redact.is_secret_name(name) for name, value in variables)


def _key(
    context: "AuditContext",
    known: Keys,
    where: str,
    route: Route,
    call: Data,
    declared: dict[str, str],
    in_the_baseline: list[str],
) -> Iterator[Finding]:
    right = {fingerprints.of(key): name for name, key in declared.items()}
    if not right:  # a provider's other name, or a route that follows the primary
        names = {fingerprints.of(key): name for name, key in known.declared.items()}
        right = {each: names.get(each, "the key") for each in in_the_baseline}
    wrong = [each for each in call["keys"] if each not in right]
    if right and (wrong or not call["keys"]):
        rival = known.rival(wrong, route, context.merged)
        sent = f"{rival.name} ({', '.join(wrong)})" if wrong else "no key"
        turns = ", in turns with the declared key" if len(wrong) < len(call["keys"]) else ""
        expected = " or ".join(f"{name} ({each})" for each, name in right.items())
        message = f"The key for {where}. In effect: {sent}{turns}. Declared: {expected}."
        yield finding("effect.key", message, rival.fix, about=where, warns=rival.is_spare)


def _written_address(context: "AuditContext", route: Route) -> str | None:
    """Return the address of an endpoint of the owner's. Hermes may pass over it in the baseline too."""
    if route.provider in providers.BUILT_IN:
        return None
    named = chain.named_endpoint(context.as_declared, route.provider) or {}
    written = references.filled(str(route.endpoint.get("base_url") or named.get("base_url") or ""), context.variables)
    return None if "${" in written else written


def _address(context: "AuditContext", known: Keys, where: str, effective: str, declared: str) -> Iterator[Finding]:
    def named_in(source: object) -> tree.KeyPath | None:
        return next((path for path, text in tree.strings(source) if _plain(text) == _plain(effective)), None)

    # In auth.json Hermes notes which of a provider's own addresses takes the key.
    if not effective or _plain(effective) == _plain(declared) or named_in(known.store.get("providers")):
        return
    pooled = (each for each in keys.added(known.store) if named_in(each.entry))
    fix = None
    if path := named_in(context.variables):
        fix = f"Remove the variable {path[0]}, or declare that address."
    elif each := next(pooled, None):
        fix = each.removal
    elif path := named_in(context.config):
        fix = f"Remove {tree.dotted(path)} from config.yaml, or declare that address."
    message = f"The address for {where}. In effect: {effective}. Declared: {fingerprints.address(declared)}."
    yield finding("effect.address", message, fix, about=where)


def _plain(address: str) -> str:
    """Return an address without the ending that Hermes adapts to the wire format."""
    return re.sub(r"(/v1|/anthropic|/)+$", "", fingerprints.address(address).lower())


FACET = _Keys()
