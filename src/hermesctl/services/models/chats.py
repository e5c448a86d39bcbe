"""The chats that are on another model than the primary. `status`, `diff`, the audit and `switch-model` all ask here."""

from dataclasses import dataclass

from hermesctl import bridge
from hermesctl.base import redact, tree
from hermesctl.base.files import Data
from hermesctl.contract import chain
from hermesctl.contract.chain import Route
from hermesctl.contract.findings import Finding, finding
from hermesctl.hermes import chat_pins
from hermesctl.hermes.agent import Agent
from hermesctl.services.models import prices

COMMAND = "/model"
_SETTINGS = (("channel_overrides",), ("extra", "model_routes"))  # in a platform's block. The latter is the API's


@dataclass(frozen=True)
class Chat:
    chat: str
    model: str
    provider: str
    billing: str
    pinned_by: str  # COMMAND, or the name of a setting

    @property
    def billed_model(self) -> str:
        return f"{self.model} on {self.provider} ({self.billing})"

    def __str__(self) -> str:
        return redact.printable(f"The chat {self.chat} is pinned to {self.billed_model} by {self.pinned_by}.")

    def as_released(self) -> str:
        return redact.printable(f"The chat {self.chat} was pinned to {self.billed_model}, and now follows the primary.")

    def as_left_behind(self) -> str:
        advice = " Send /new there." if self.pinned_by == COMMAND else ""
        pin = f"{self.pinned_by} pinned it to {self.billed_model}"
        return redact.printable(f"The chat {self.chat} will not follow: {pin}.{advice}")

    def as_finding(self) -> Finding:
        return finding("model.pinned" if self.pinned_by == COMMAND else "model.side", str(self))


def pinned(agent: Agent, config: Data) -> list[Chat]:
    """Return them from files alone. Hermes' store changes with each message, so no rehearsal may read it."""
    if not (routes := chain.of(config)):
        return []
    released = [(each.chat, each.model) for each in chat_pins.releases(agent.home) if each.primary == str(routes[0])]
    stored = chat_pins.stored(agent.home)
    entries = [(chat, pin, COMMAND) for chat, pin in stored.items() if (chat, pin["model"]) not in released]
    entries += [(chat, entry, entry["setting"]) for chat, entry in in_the_config(config).items()]
    found = []
    for chat, entry, pinned_by in entries:
        route = Route.from_entry(routes[0].as_entry() | _named(entry))
        if not _is_the_same(route, routes[0], config):
            found.append(Chat(chat, route.model, route.provider, prices.billing_of(agent, route, config), pinned_by))
    return found


def in_the_config(config: Data) -> dict[str, Data]:
    """Return, by platform and chat, the entries that name a model. The audit asks Hermes whether they count."""
    places = (("gateway", "platforms"), ("platforms",), ())
    return {
        f"{platform}:{chat}": entry | {"setting": setting[-1]}
        for place in places
        for platform, block in tree.section(config, *place).items()
        for setting in _SETTINGS
        for chat, entry in tree.section(block, *setting).items()
        if isinstance(entry, dict) and (entry.get("model") or entry.get("provider"))
    }


def has_a_setting(config: Data) -> bool:
    """Return whether one of these settings stands anywhere, also in a place that only Hermes may know."""
    return any(setting[-1] in str(config) for setting in _SETTINGS)


def to_release(agent: Agent, old: Data, new: Data) -> list[Chat]:
    """Return the chats that go to another model if the config changes so."""
    if not (has_a_new_primary(old, new) and chain.of(old)):
        return []
    on_the_old_primary = pinned(agent, new)  # on 0.19.0, `/model --global` pins the chat too
    gone = {each.chat for each in chat_pins.releases(agent.home) if each.primary == _primary(old)}
    found = {each.chat: each for each in (*on_the_old_primary, *pinned(agent, old)) if each.pinned_by == COMMAND}
    return [each for each in found.values() if each.chat not in gone]


def has_a_new_primary(old: Data, new: Data) -> bool:
    return _primary(old) != _primary(new)


def release(agent: Agent, old: Data, new: Data) -> None:
    """Release every pin from the new primary on. A running gateway that lacks our hook keeps its pins."""
    if not (has_a_new_primary(old, new) and (stored := chat_pins.stored(agent.home))):
        return
    if not agent.is_hosted:
        bridge.call(agent, "models", {"unpin": list(stored)})
        return
    with chat_pins.editing(agent.home) as listed:
        listed[:] = [each for each in listed if each.primary == _primary(old)]  # for a rollback
        listed += [chat_pins.Release(chat, str(pin["model"]), _primary(new)) for chat, pin in stored.items()]


def _primary(config: Data) -> str:
    return chain.describe(chain.of(config)[:1])


def _named(entry: Data) -> Data:
    named = {key: entry[key] for key in ("model", "provider", "base_url") if entry.get(key)}
    return {"base_url": None} | named if "provider" in named else named


def _is_the_same(route: Route, primary: Route, config: Data) -> bool:
    """Compare by the address where a provider is `custom`, as Hermes may call any endpoint of the user's."""
    if "custom" not in (route.provider, primary.provider):
        return primary.is_named(route.model, route.provider)
    addresses = {chain.address(config, each).removesuffix("/v1") for each in (route, primary)}
    return primary.is_named(route.model) and len(addresses) == 1
