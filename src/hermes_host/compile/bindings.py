"""Which keys the broker holds, and the address to which each may go."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from hermes_host.compile.draft import Draft
from hermes_host.declaration.broker import Secret
from hermes_host.declaration.problems import Key, suggest
from hermesctl.base import references, tree
from hermesctl.base.files import Data
from hermesctl.contract import chain, desired, providers
from hermesctl.contract.access_variables import DASHBOARD_PASSWORD, SWITCHES
from hermesctl.contract.broker import LOGIN, Binding
from hermesctl.contract.platforms import PLATFORMS

_SETTING = "hermes_broker"
_OF_MODELS = ["authorization", "x-api-key", "x-goog-api-key", "api-key"]
_ISSUER = "https://auth.openai.com"
# Hermes goes there with some keys.
_SECOND_ADDRESSES = {"kimi-coding": "https://api.kimi.com/coding", "stepfun": "https://api.stepfun.com/step_plan/v1"}
_OF_OTHER_SERVICES_TOO = ("HF_TOKEN", "GOOGLE_API_KEY", "MODEL_API_KEY")
_EXCHANGES_ITS_KEY = "copilot"  # for a token, which the agent would get
# By platform: further addresses that get the token, and those that it needs without one.
_CHATS: dict[str, tuple[list[str], list[str]]] = {
    "telegram": ([], []),
    "discord": (["https://*.discord.gg"], ["cdn.discordapp.com", "media.discordapp.net"]),
    "slack": (["https://files.slack.com"], ["*.slack.com"]),
    "matrix": ([], []),
    "mattermost": ([], []),
}
_ONLY_SENT = ("HASS_TOKEN", "NTFY_TOKEN")  # of platforms, and as much of the lab's own services
# The first words of the variables among which Hermes has passwords of its own.
_OF_HERMES = {"HERMES", "SUDO", "TELEGRAM", "DISCORD"} | {
    each.partition("_")[0] for names in SWITCHES.values() for each in names if each not in _ONLY_SENT
}
_OF_PRESETS = {"context7": ["context7.com", "*.context7.com"]}
_AGENTS_PORT = "it goes in plain HTTP to a port of this host, on which the agent itself could listen"


def of_the_broker(
    draft: Draft,
    routes: list[chain.Route],
    job_models: dict[str, Data],
    withheld: Collection[str],
    backup: desired.Backup | None,
) -> list[Binding]:
    """Return where each brokered key may go. `withheld` has the secrets that the agent does not get at all."""
    declaration = draft.declaration
    if not (declared := declaration.broker):
        return []
    given = {*declaration.secrets, LOGIN} - set(withheld)
    usual = [*_of_models(draft, _routes(draft, routes, job_models)), *_of_chats(draft), *_of_the_forge(draft)]
    usual = [each for each in usual if each.name in given]
    covered = {each.name for each in usual}
    for name in sorted(set(declared.except_) - given):
        draft.refuse((_SETTING, "except"), f"{name} is not in hermes_secrets. {suggest(name, sorted(covered))}")
    # A key with one address that cannot be held stays whole with the agent, and the audit lists it.
    open_to_the_agent = {each.name for each in usual if _could_be_the_agents(each)}
    found = [each for each in usual if each.name not in (*declared.except_, *open_to_the_agent)]
    for name in sorted(open_to_the_agent - set(declared.except_)):
        advice = f"Serve it with TLS, or list {name} in hermes_broker.except."
        draft.warn((_SETTING,), f"leaves {name} with the agent, as {_AGENTS_PORT}. {advice}")
    for name in sorted(given.intersection(declared.except_) - covered - declared.secrets.keys()):
        draft.warn((_SETTING, "except"), f"{name} stays with the agent anyway. Remove it.")
    paid_with = {each.name for each in usual if each.kind == "model"} - {LOGIN}
    if declaration.spend.caps() and (left_out := sorted(paid_with.intersection(declared.except_))):
        draft.warn((_SETTING, "except"), f"lets a shell spend past hermes_spend, with {', '.join(left_out)}.")
    built_in = [chain.Route(name, "") for name in draft.known.providers if declared.secrets]
    of_providers = [each for each in (*usual, *_of_models(draft, built_in)) if each.kind == "model"]
    for name, secret in declared.secrets.items():
        draft.need_secret(key := (_SETTING, "secrets", name), name)
        if name in covered:
            draft.refuse(key, "is covered already. Remove it.")
        elif name not in declared.except_:
            found += (_counted(each, of_providers) for each in _of_the_lab(draft, key, name, secret))
    for name in sorted({each.name for each in found if each.kind in ("model", "forgejo", "lab")}):
        if _is_checked_by_hermes(draft, name):
            message = f"cannot hold {name}, which Hermes itself needs: the placeholder would become a password."
            draft.refuse((_SETTING,), f"{message} Give each use a secret of its own.")
    for name in sorted({each.name for each in found} & set(backup.secret_names if backup else ())):
        draft.refuse((_SETTING,), f"cannot hold {name}, which hermes_backup uses too. Give each a key of its own.")
    return list({repr(each): each for each in found}.values())


def needed_hosts(draft: Draft, routes: list[chain.Route], job_models: dict[str, Data]) -> list[desired.Destination]:
    """Return the hosts of the models, the chats and the MCP presets, whether or not the broker holds their keys."""
    declaration = draft.declaration
    with_keys = [*_of_models(draft, _routes(draft, routes, job_models)), *_of_chats(draft)]
    others = [host for name in declaration.chat.platforms() for host in _CHATS.get(name, ([], []))[1]]
    others += [host for name in declaration.mcp_servers for host in _OF_PRESETS.get(name, ())]
    places = [*((each.host, each.port) for each in with_keys), *((host, 443) for host in others)]
    return [desired.Destination(host=host, port=port) for host, port in places]


def _routes(draft: Draft, routes: list[chain.Route], job_models: dict[str, Data]) -> list[chain.Route]:
    """Return the routes of the chain, of jobs, of side tasks and of OpenCode, and the user's other endpoints."""
    entries = [*job_models.values(), *chain.auxiliary_routes(draft.declaration.config).values()]
    listed = draft.configured_list("custom_providers")
    names = [*tree.section(draft.home, "providers"), *(each.get("name") for each in listed if isinstance(each, dict))]
    entries += [{"provider": name} for name in names]
    if code := draft.declaration.opencode:
        address = code.base_url or draft.known.addresses["opencode-go"].split()[0]
        entries.append({"provider": "opencode-go", "base_url": address, "key_env": code.key_env})
    named = (
        each | {"provider": draft.provider(str(each.get("provider") or "custom")), "model": ""} for each in entries
    )
    routes = [*routes, *map(chain.Route.from_entry, named)]
    # A provider that has a key and no route is there for `switch-model`.
    spare = draft.declaration.secrets.keys() - {
        *_OF_OTHER_SERVICES_TOO,
        *(each.name for each in _of_models(draft, routes)),
    }
    spare -= draft.declaration.broker.secrets.keys() if draft.declaration.broker else set()
    return [
        *routes,
        *(chain.Route(name, "") for name in draft.known.providers if spare & {*providers.BUILT_IN[name].keys}),
    ]


def _of_models(draft: Draft, routes: list[chain.Route]) -> Iterator[Binding]:
    """Yield a binding for each address of a route. One without a name has no key."""
    for route in routes:
        named = None if route.provider in draft.known.providers else chain.named_endpoint(draft.home, route.provider)
        endpoint = chain.Route.from_entry((named or {}) | route.as_entry()).endpoint
        names = [str(name) for field in ("key_env", "api_key_env") if (name := endpoint.get(field))]
        addresses = [str(endpoint.get("base_url") or "")]
        if route.provider in draft.known.providers:
            usual, _, variable = draft.known.addresses.get(route.provider, "").partition(" ")
            row, replaced = providers.BUILT_IN[route.provider], addresses[0] or draft.env.get(variable)
            is_secret = variable in draft.declaration.secrets  # so the key stays with the agent
            addresses = (
                [] if is_secret else [replaced] if replaced else [usual, _SECOND_ADDRESSES.get(route.provider, "")]
            )
            names = names or ([] if route.provider == _EXCHANGES_ITS_KEY else list(row.keys))
            if route.provider == LOGIN:
                names = [LOGIN]
                yield from at(draft, _ISSUER, name=LOGIN, kind="issuer")
        for address in addresses:
            for name in names or [""]:
                yield from at(draft, address, name=name, kind="model", headers=_OF_MODELS, provider=route.provider)


def _of_chats(draft: Draft) -> Iterator[Binding]:
    for name in filter(_CHATS.get, draft.declaration.chat.platforms()):
        row, extra = PLATFORMS[name], tree.section(draft.home, "platforms", name, "extra")
        own = [draft.env.get(variable, "") for variable in row.settings.values()]
        own += [extra.get(key, "") for key in ("base_url", "base_file_url") if name == "telegram"]
        kind = name if name in ("telegram", "discord", "mattermost") else "chat"
        for address in [*([str(each) for each in own if each] or [row.address]), *_CHATS[name][0]]:
            for secret in row.secrets:
                headers = [] if name == "telegram" else ["authorization"]
                yield from at(draft, address, name=secret, kind=kind, headers=headers)


def _of_the_forge(draft: Draft) -> Iterator[Binding]:
    if forge := draft.declaration.ssh.forgejo:
        yield from at(draft, forge.url, name=forge.token_env, kind="forgejo", headers=["authorization"])


def _of_the_lab(draft: Draft, key: Key, name: str, secret: Secret) -> Iterator[Binding]:
    methods, header = secret.methods or [], secret.header.lower()
    if not (found := next(at(draft, secret.url, name=name, kind="lab", headers=[header], methods=methods), None)):
        draft.refuse((*key, "url"), "must name one host, in plain letters, and may refer only to hermes_env.")
        return
    url, top = urlsplit(found.address), urlsplit(found.address).path.rstrip("/")
    if "*" in found.host or url.username or url.query or url.fragment:
        draft.refuse((*key, "url"), "must be one service's address, with no wildcard, login or query.")
    elif _could_be_the_agents(found):
        draft.refuse((*key, "url"), f"cannot be held, as {_AGENTS_PORT}. Serve it with TLS.")
    elif outside := [path for path in secret.paths or () if not f"{path}/".startswith(f"{top}/")]:
        draft.refuse((*key, "paths"), f"{outside[0]} is not below the url's {top}. Write the path from the root.")
    yield replace(found, paths=secret.paths or ([top] if top else []))


def _is_checked_by_hermes(draft: Draft, name: str) -> bool:
    """Return whether a secret may be a password of Hermes' own. A placeholder is the same on each host."""
    is_only_sent = name in _ONLY_SENT or name.endswith("_API_KEY")
    is_its_own = name == DASHBOARD_PASSWORD or (draft.known.known_keys.reads(name) and not is_only_sent)
    listeners = {each: draft.home.get(each) for each in ("platforms", "gateway", "dashboard", *SWITCHES)}
    is_in_the_config = any(
        name in references.variables(text) for key, text in tree.strings(listeners) if key[-1] != "api_key"
    )
    return is_in_the_config or (is_its_own and name.partition("_")[0] in _OF_HERMES)


def _counted(binding: Binding, of_providers: list[Binding]) -> Binding:
    """Take any key for a provider's host as a model's, or the spend cap would not see it."""
    for each in of_providers:
        if each.is_at(binding.host, binding.port, is_tls=binding.is_tls):
            return replace(binding, kind="model", provider=each.provider, address=each.address)
    return binding


def at(draft: Draft, written: str, **fields: Any) -> Iterator[Binding]:
    """Yield the binding for an address, unless that is none, or is known only from a secret."""
    address = references.PATTERN.sub(lambda found: draft.env.get(found[1], found[0]), str(written))
    with suppress(ValueError):
        url = urlsplit(address)
        host, is_tls = (url.hostname or "").removesuffix("."), url.scheme == "https"
        if url.scheme in ("http", "https") and re.fullmatch(r"(\*\.)?[a-z0-9_.:-]+", host):
            host = str(ip_address(host)) if ":" in host else host
            yield Binding(host=host, port=url.port or (443 if is_tls else 80), is_tls=is_tls, address=address, **fields)


def _could_be_the_agents(binding: Binding) -> bool:
    is_loopback = re.fullmatch(r"(.*\.)?localhost|127\.[\d.]+|::1?|0\.0\.0\.0", binding.host)
    return bool(is_loopback) and not binding.is_tls
