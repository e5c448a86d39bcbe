"""The model chain as a list of routes, and how it is spelled in config.yaml.

Hermes spells the same route differently as the primary and as a fallback.
"""

from dataclasses import dataclass, field
from typing import Any

from hermesctl.base import references, tree
from hermesctl.base.files import Data
from hermesctl.contract import providers

# Everything under `model:` that belongs to one endpoint. Left behind, it would send a new key to an old host.
ROUTE_KEYS = ("base_url", "api_base", "api_mode", "api_key", "api", "key_env", "api_key_env", "openai_runtime")
_NAME_KEYS = ("default", "model", "name")
_OLD_ROOT_KEYS = ("provider", "base_url", "api_base")
CHAIN_KEYS = [
    *(("model", key) for key in ("provider", *_NAME_KEYS, *ROUTE_KEYS)),
    *((key,) for key in ("fallback_providers", "fallback_model", *_OLD_ROOT_KEYS)),
]

# What Hermes itself sends to an endpoint that needs no key.
_NO_KEY = "no-key-required"


@dataclass(frozen=True)
class Route:
    provider: str
    model: str
    endpoint: Data = field(default_factory=dict)  # any of ROUTE_KEYS

    @classmethod
    def from_entry(cls, entry: Data) -> "Route":
        endpoint = {key: entry[key] for key in ROUTE_KEYS if entry.get(key) and entry[key] != _NO_KEY}
        reference = references.PATTERN.fullmatch(str(endpoint.get("api_key", "")))
        if reference and reference[1] in references.variables(reference[0]):
            del endpoint["api_key"]
            endpoint["key_env"] = reference[1]
        provider = str(entry.get("provider") or "auto").strip()
        return cls(
            provider.lower() if provider.lower() in providers.IN_EVERY_RELEASE else provider,
            str(entry["model"]).strip(),
            endpoint,
        )

    def as_entry(self) -> Data:
        return {"provider": self.provider, "model": self.model, **self.endpoint}

    def is_named(self, model: str, provider: str | None = None) -> bool:
        same_provider = provider is None or plain_provider(provider) == plain_provider(self.provider)
        return same_provider and model.strip().lower() == self.model.lower()

    def __str__(self) -> str:
        return f"{self.model} on {self.provider}"


def plain_provider(name: str) -> str:
    return str(name).strip().lower().removeprefix("custom:")


def auxiliary_routes(config: Data) -> dict[tree.KeyPath, Data]:
    """Return the settings outside the chain that name a model or a provider."""
    tasks = tree.section(config, "auxiliary")
    found = {("auxiliary", name): entry for name, entry in tasks.items()} | {("delegation",): config.get("delegation")}
    found["cron",] = {"provider": tree.get(config, ("cron", "model_provider"), None)}
    return {
        key: entry
        for key, entry in found.items()
        if isinstance(entry, dict)
        and entry.get("enabled", True)
        and any(entry.get(name) not in (None, "", "auto", "main") for name in ("provider", "model", "base_url"))
    }


def describe(routes: list[Route]) -> str:
    return ", then ".join(map(str, routes)) or "no model"


def of(config: Data) -> list[Route]:
    """Return the primary, then the fallbacks, as Hermes reads them. Empty if there is no primary."""
    section = _model_section(config)
    name = next((section[key] for key in _NAME_KEYS if section.get(key)), None)
    if name is None:
        return []
    primary = section | {"model": name}
    fallbacks = without_the_primary(primary, [entry for _, entry in _fallbacks(config)])
    return list(map(Route.from_entry, (primary, *fallbacks)))


def without_the_primary(primary: Data, fallbacks: list[Data]) -> list[Data]:
    """Leave out a fallback that `/model --global` has made the primary too. Hermes skips it."""
    first = Route.from_entry(primary)

    def repeats(route: Route) -> bool:
        addresses = {address({}, each) for each in (first, route)} - {""}
        return first.is_named(route.model, route.provider) and len(addresses) < 2

    return [entry for entry in fallbacks if not repeats(Route.from_entry(entry))]


def address(config: Data, route: Route) -> str:
    """Return the address that the config gives a route, if any."""
    return str(((named_endpoint(config, route.provider) or {}) | route.endpoint).get("base_url") or "").rstrip("/")


def named_endpoint(config: Data, provider: str) -> Data | None:
    """Return the definition of an endpoint, in either of the two spellings."""
    name = provider.removeprefix("custom:")
    listed = config.get("custom_providers")
    candidates = [
        tree.get(config, ("providers", name)),
        *(item for item in (listed if isinstance(listed, list) else []) if tree.get(item, ("name",)) == name),
    ]
    return next((candidate for candidate in candidates if isinstance(candidate, dict)), None)


def incomplete(config: Data) -> list[Any]:
    """Return the fallbacks that Hermes passes over without a word."""
    return [entry for entry in _entries(config) if not _is_complete(entry)]


def normalised(config: Data) -> Data:
    """Return the config with `model` as a mapping, so that other settings can go under it."""
    return config | {"model": _model_section(config)} if isinstance(config.get("model"), str) else config


def applied(config: Data, routes: list[Route]) -> Data:
    """Return a copy of the config with this chain. Whatever already says the right thing stays as it is written."""
    current, result = of(config), dict(config)
    primary, *fallbacks = routes
    if current[:1] != [primary]:
        result["model"] = _with_primary(_model_section(config), primary, current)
        for key in _OLD_ROOT_KEYS:
            result.pop(key, None)
    written = _fallbacks(config)
    if [route for route, _ in written] != fallbacks:
        result["fallback_providers"] = [
            next((entry for known, entry in written if known == route), None) or as_fallback(route)
            for route in fallbacks
        ]
        result["fallback_providers"] += incomplete(config)
        result.pop("fallback_model", None)
    return result


def tidied(config: Data) -> Data:
    """Return the config without a fallback that repeats the primary."""
    return applied(config, routes) if (routes := of(config)) else config


def _with_primary(section: Data, primary: Route, current: list[Route]) -> Data:
    section = {key: value for key, value in section.items() if key not in _NAME_KEYS[1:]}
    if not current or (current[0].provider, current[0].endpoint) != (primary.provider, primary.endpoint):
        section = {key: value for key, value in section.items() if key not in ROUTE_KEYS} | primary.endpoint
        if primary.provider == "custom" and "key_env" in section and "api_key" not in section:
            section["api_key"] = "${" + section.pop("key_env") + "}"  # here Hermes ignores key_env
    names = {"provider": primary.provider, "default": primary.model}
    return section | names if section else names


def as_fallback(route: Route) -> Data:
    entry = route.as_entry()
    if route.provider == "custom" and not entry.keys() & {"api_key", "key_env", "api_key_env"}:
        entry["api_key"] = _NO_KEY  # or Hermes would send OPENAI_API_KEY there
    return entry


def _model_section(config: Data) -> Data:
    model = config.get("model")
    section = dict(model) if isinstance(model, dict) else {"default": model} if model else {}
    return section | {key: config[key] for key in _OLD_ROOT_KEYS if config.get(key) and not section.get(key)}


def _fallbacks(config: Data) -> list[tuple[Route, Data]]:
    """Return the fallbacks without repeats and incomplete entries, which Hermes skips."""
    found: dict[tuple[str, ...], tuple[Route, Data]] = {}
    for entry in filter(_is_complete, _entries(config)):
        route = Route.from_entry(entry)
        identity = (route.provider, route.model, str(entry.get("base_url") or "").rstrip("/"))
        found.setdefault(tuple(part.lower() for part in identity), (route, entry))
    return list(found.values())


def _entries(config: Data) -> list[Any]:
    """Return the fallbacks as written. Hermes appends the older `fallback_model`."""
    written = (config.get(key) for key in ("fallback_providers", "fallback_model"))
    return [entry for entries in written for entry in (entries if isinstance(entries, list) else [entries]) if entry]


def _is_complete(entry: Any) -> bool:
    return isinstance(entry, dict) and bool(entry.get("provider") and entry.get("model"))
