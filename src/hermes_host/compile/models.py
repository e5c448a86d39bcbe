"""The model chain, its endpoints and the secrets that it needs."""

from hermes_host.compile.draft import Draft
from hermes_host.declaration.model import Model
from hermes_host.declaration.pins import releases
from hermes_host.declaration.problems import Key, Kind, suggest
from hermes_host.declaration.work import JobModel
from hermesctl.base import tree, versions
from hermesctl.base.files import Data
from hermesctl.contract import providers
from hermesctl.contract.chain import CHAIN_KEYS, Route, named_endpoint
from hermesctl.contract.desired import BrokenModel

_REASON = "comes from hermes_models. Set it there."
_SMALLEST_WINDOW = 64_000  # a test compares it with each release


def add(draft: Draft) -> list[Route]:
    draft.reserved_keys |= dict.fromkeys(CHAIN_KEYS, _REASON)
    _check_the_window(draft)
    routes: list[Route] = []
    for index, entry in enumerate(draft.models):
        key = ("hermes_models", index)
        if entry.key_env:
            draft.need_secret((*key, "key_env"), entry.key_env)
        if entry.provider in draft.known.providers:
            route = _built_in(draft, key, entry)
        elif entry.provider == "custom":
            route = Route("custom", entry.model, _endpoint(entry))
            if not entry.base_url:
                draft.refuse(key, "a custom provider needs its base_url. Add it.")
        else:
            route = _named(draft, key, entry)
        if any((other.provider, other.model) == (route.provider, route.model) for other in routes):
            draft.refuse(
                key,
                f"repeats {route}, and Hermes would skip it. Remove it or, if it is another endpoint, "
                "give each a provider name of its own.",
            )
        _refuse_if_broken(draft, key, route)
        routes.append(route)
    return routes


def of_a_job(draft: Draft, key: Key, own: JobModel) -> Route:
    """Return a job's own route. A job in Hermes' store has a place for an address, and none for a key."""
    entry = Model(provider=draft.provider(own.provider), model=own.model)
    namesakes = [each for each in draft.models if each.provider == entry.provider]
    addresses = {each.base_url for each in namesakes}
    if entry.provider in draft.known.providers:
        route = _built_in(draft, key, entry.model_copy(update={"base_url": namesakes[0].base_url} if namesakes else {}))
    elif entry.provider != "custom":
        route = _named(draft, key, entry)
    else:
        route = Route("custom", entry.model, _endpoint(namesakes[0]) if namesakes else {})
        if len(addresses) != 1 or route.endpoint.keys() != {"base_url"}:
            draft.refuse((*key, "provider"), "cannot be custom here. Give the endpoint a name in hermes_models.")
    _refuse_if_broken(draft, key, route)
    return route


def _refuse_if_broken(draft: Draft, key: Key, route: Route) -> None:
    for known in draft.declaration.broken_models:
        if route.is_named(known.model, draft.provider(known.provider)):
            draft.refuse(key, f"is in hermes_broken_models ({known.reason}). Remove it here or there.")


def broken(draft: Draft) -> list[BrokenModel]:
    return [
        BrokenModel(**each.model_dump(mode="json") | {"provider": draft.provider(each.provider)})
        for each in draft.declaration.broken_models
    ]


def _check_the_window(draft: Draft) -> None:
    written = str(draft.configured("model", "context_length")).strip()
    # With these, some releases accept less. The converge's probe then decides.
    may_be_less = draft.models[0].provider == "lmstudio" or any(
        key[-1] in ("minimum_tool_context_length", "ollama_num_ctx") for key, _ in tree.leaves(draft.declaration.config)
    )
    if written.isdecimal() and 0 < int(written) < _SMALLEST_WINDOW and not may_be_less:
        draft.refuse(
            ("hermes_config", "model", "context_length"),
            f"is below the {_SMALLEST_WINDOW} tokens that Hermes needs, so it would answer no message. "
            "Give the model a larger window, or choose another.",
        )


def _built_in(draft: Draft, key: Key, entry: Model) -> Route:
    provider = providers.BUILT_IN[entry.provider]
    if provider.keys:
        draft.need_secret(key, *provider.keys)
    if entry.provider == "gemini" and versions.numbers(draft.declaration.version) >= (0, 23, 5):
        draft.warn(key, "0.23.5 is reported to drop gemini from its catalogue. Prove it with `switch-model probe`.")
    for name in _endpoint(entry):
        if name != "base_url" or provider.fixed_url:
            draft.refuse(
                (*key, name),
                f"Hermes ignores it for {entry.provider}. Remove it, or give the endpoint a provider name of your own.",
                Kind.IGNORED_BY_HERMES,
            )
    return Route(entry.provider, entry.model, _endpoint(entry))


def _named(draft: Draft, key: Key, entry: Model) -> Route:
    name = entry.provider.removeprefix("custom:")
    definitions = [
        _endpoint(other)
        for other in draft.declaration.models
        if other.provider.removeprefix("custom:") == name and other.base_url
    ]
    if definitions:
        if _endpoint(entry) not in ({}, definitions[0]):
            draft.refuse(key, f"another entry gives {name} a different endpoint. Make them agree, or rename one.")
        draft.set({"providers": {name: definitions[0]}}, _REASON)
    elif (defined := named_endpoint(draft.declaration.config, name)) is None:
        later = [version for version, table in releases.tables().items() if name in {*table.providers, *table.aliases}]
        advice = f"Hermes {later[0]} has it." if later else suggest(name, draft.known.providers)
        message = f"is not a provider that Hermes knows in this release. {advice} For your own, add base_url."
        draft.refuse((*key, "provider"), message)
    elif _endpoint(entry):
        draft.refuse(key, f"hermes_config defines the endpoint {name}. Put its key_env and api_mode there.")
    elif defined.get("key_env"):
        draft.need_secret(key, str(defined["key_env"]))
    return Route(entry.provider, entry.model)


def _endpoint(entry: Model) -> Data:
    return entry.model_dump(include={"base_url", "key_env", "api_mode"}, exclude_none=True)
