"""The model of each turn."""

from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from hermesctl.audit.effective.facet import Difference, Facet
from hermesctl.base import references
from hermesctl.base.files import Data
from hermesctl.contract import billing, chain
from hermesctl.contract.findings import Finding, finding
from hermesctl.services.models import chats

if TYPE_CHECKING:
    from hermesctl.audit.context import AuditContext


@lru_cache(maxsize=1)
def _pinned(context: "AuditContext") -> list[chats.Chat]:
    return chats.pinned(context.agent, context.merged)


class _Models(Facet):
    name, finding_id = "models", "effect.model"

    def request(self, context: "AuditContext", *, is_baseline: bool) -> Data:
        pins = {each.chat: {"provider": each.provider, "model": each.model} for each in _pinned(context)}
        by_the_config = chats.in_the_config(context.merged)
        # Hermes would rewrite the baseline's chain in the same way, so the chain is compared with what is written.
        return {
            "self_contained": True,
            "with_the_chain": not is_baseline,
            "has_chats": chats.has_a_setting(context.merged),
            "pins": {} if is_baseline else {chat: pin for chat, pin in pins.items() if chat not in by_the_config},
        }

    def spelled_out(self, context: "AuditContext") -> Data:
        routes = enumerate(chain.of(context.as_declared))
        entries = {f"fallback {at}" if at else "primary": route.as_entry() for at, route in routes}
        entries |= {f"chat {chat}": entry for chat, entry in chats.in_the_config(context.as_declared).items()}
        return {
            item: {"provider": str(entry.get("provider") or "").lower(), "model": str(entry.get("model") or "")}
            for item, entry in entries.items()
        }

    def title(self, item: str) -> str:
        return f"The model of the {item}"

    def words(self, value: Any) -> str:
        return " on ".join(filter(None, (value["model"], value["provider"]))) if value else "none"

    def judge(self, context: "AuditContext", difference: Difference) -> Iterator[Finding]:
        if difference.item.startswith("pin "):  # each is named with its billing
            return
        effective, declared = difference.effective, difference.declared
        is_only_the_provider, fix = False, None
        if effective and declared:
            meant = {key: references.filled(text, context.variables) for key, text in declared.items()}
            # A variable that we cannot see may come from the gateway's unit, or from a secret manager.
            meant |= {key: effective[key] for key in meant if "${" in meant[key] and "${" not in effective[key]}
            is_only_the_provider = billing.is_same_model(effective["model"], meant["model"])
            if is_only_the_provider and effective["provider"] == meant["provider"].lower():
                return  # Hermes has only changed the spelling
            if is_only_the_provider and meant["provider"] == "auto":
                fix = "Name the provider in the config. Without one, HERMES_INFERENCE_PROVIDER chooses."
        warns = not declared or bool(fix) or difference.item.startswith("fallback")
        yield finding(self.finding_id, self.both_sides(difference), fix, about=difference.item, warns=warns)

    def findings(self, context: "AuditContext") -> Iterator[Finding]:
        yield from (each.as_finding() for each in _pinned(context))
        yield from super().findings(context)


FACET = _Models()
