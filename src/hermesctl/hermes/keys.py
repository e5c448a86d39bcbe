"""The key that is declared for a route to a model, and the other credentials that the agent has for it.

This is what the files say. Which of them Hermes sends is for the rehearsal and the probe to find out.
"""

import re
import shlex
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Self

from hermesctl.base import envfile, files, fingerprints, log, references, tree
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.contract import chain, providers
from hermesctl.contract.chain import Route
from hermesctl.contract.findings import CONVERGE
from hermesctl.hermes.agent import Agent

_EXCHANGE_THEIR_KEY = ("copilot",)  # for a token, so the key itself is never sent
_PUT_ADDED_KEYS_FIRST = ("anthropic",)  # each time that Hermes loads the pool
# Hermes takes a placeholder for no key, and a test compares this with each release. It looks up a URL such as op://.
_NO_KEY = re.compile(
    r"(?i).{,3}|changeme|your.api.key|your_.*_here|placeholder|example|dummy|null|none|(sk-|ghp_|hf_)?[x_-]+|\w+://.*"
)


@dataclass(frozen=True)
class Pooled:
    """A key or a login that `hermes auth add` has put into a pool of auth.json."""

    pool: str
    entry: Data = field(repr=False)
    is_spare: bool = False  # it does not displace the declared key
    is_due: bool = False  # a spare that is rightly sent, as its turn has come

    def __str__(self) -> str:
        kind = "login" if self.entry.get("auth_type") == "oauth" else "key"
        return f"the {kind} {self.entry.get('id')} of the pool {self.pool} in auth.json"

    @property
    def fingerprint(self) -> str:
        return fingerprints.of(str(self.entry.get("access_token")))

    @property
    def removal(self) -> str:
        return "On the host, run: " + shlex.join(["hermes", "auth", "remove", self.pool, str(self.entry.get("id"))])


@dataclass(frozen=True)
class Rival:
    """A credential that Hermes sends in the place of the declared key."""

    name: str
    fix: str
    is_spare: bool = False  # one that is rightly sent


@dataclass(frozen=True, repr=False)
class Keys:
    declared: dict[str, str]  # without a declaration, the .env files stand for one
    own: dict[str, str]
    store: Data
    models: list[Data] | None  # the declared chain, or None without a declaration

    @classmethod
    def of(cls, agent: Agent) -> Self:
        """Read the agent's files. The caller acts as the agent."""
        own, managed = envfile.read(agent.home / ".env"), agent.managed_variables()
        store = store_of(agent)
        if not agent.is_hosted:
            return cls(own | managed, own, store, None)
        return cls(managed, own, store, agent.declared.models())

    def for_route(self, route: Route, config: Data) -> dict[str, str]:
        """Return, by variable, the keys that are declared for a route. Any of them is right."""
        if self.models is None and any(
            tree.get(each, ("enabled",), None) for each in tree.section(config, "secrets").values()
        ):
            return {}  # a secret manager may replace what the files say
        return {name: key for name, key in self._written_for(route, config).items() if not _NO_KEY.fullmatch(key)}

    def _written_for(self, route: Route, config: Data) -> dict[str, str]:
        alike = [
            each.endpoint
            for each in map(Route.from_entry, self.models or ())
            if (each.provider, each.endpoint.get("base_url")) == (route.provider, route.endpoint.get("base_url"))
        ]
        for entry in (route.endpoint, *alike, _named_endpoint(route, config) or {}):
            written = str(entry.get("api_key") or "")
            if self.models is None and written and not references.variables(written):
                return {"api_key": written}
            names = [entry.get("key_env"), entry.get("api_key_env"), *references.variables(written)]
            if found := {name: key for name, key in self.declared.items() if key and name in names}:
                return found
        known = providers.BUILT_IN.get(route.provider)
        if not known or _named_endpoint(route, config) or route.provider in _EXCHANGE_THEIR_KEY:
            return {}
        # Later releases also take NAME_2 and so on.
        return {name: key for name, key in self.declared.items() if key and re.sub(r"_\d+$", "", name) in known.keys}

    def pooled(self, route: Route, config: Data) -> Iterator[Pooled]:
        """Yield what was added to the route's pools, apart from a copy of the declared key."""
        declared, name = self.for_route(route, config), chain.plain_provider(route.provider).replace(" ", "-")
        for pool in (name, f"custom:{name}"):
            entries = sorted(entries_of(self.store, pool), key=_rank)
            first = entries[0] if entries else {}
            leads = str(first.get("source")).removeprefix("env:") in declared or (
                first.get("access_token") in declared.values() or str(first.get("source")).startswith("config:")
            )
            takes_turns = tree.get(config, ("credential_pool_strategies", pool), None) not in (None, "", "fill_first")
            # Whoever has installed Hermes by hand declares in these same files, and means their keys to take turns.
            is_spare = self.models is None if takes_turns else leads and pool not in _PUT_ADDED_KEYS_FIRST
            is_due = is_spare and (takes_turns or first.get("last_status") in ("exhausted", "dead"))
            for entry in filter(_is_added, entries):
                if entry.get("access_token") not in declared.values():
                    yield Pooled(pool, entry, is_spare, is_due)

    def rival(self, sent: Collection[str], route: Route, config: Data) -> Rival:
        """Return the credential that has one of these fingerprints, and how to be rid of it."""
        for each in self.pooled(route, config):
            if each.fingerprint in sent:
                is_mended = self.models is not None and not each.is_spare and self.for_route(route, config)
                return Rival(str(each), CONVERGE if is_mended else each.removal, each.is_due)
        for each in added(self.store):  # Hermes also finds a pool by the endpoint's address
            if each.fingerprint in sent:
                return Rival(str(each), each.removal)
        for name, value in self.own.items():
            if fingerprints.of(value) in sent:
                return Rival(f"{name} in the agent's .env", f"Remove {name} from the agent's .env.")
        for name, value in self.declared.items():
            if fingerprints.of(value) in sent:
                return Rival(name, "Give the endpoint a provider name and a key_env of its own.")
        for path, value in tree.strings(config):
            if fingerprints.of(value) in sent:
                return Rival(f"{tree.dotted(path)} in config.yaml", f"Remove {tree.dotted(path)} from config.yaml.")
        return Rival("another credential, or none", "To see what Hermes has, run on the host: hermes auth list")

    def digest(self, route: Route, config: Data) -> str:
        """Return a digest of all that decides where a route leads, and with which key."""
        declared = self.for_route(route, config)
        known = providers.BUILT_IN.get(route.provider, providers.Provider())
        names = {*declared, *known.keys, f"{route.provider}_base_url".upper().replace("-", "_")}
        variables = [{name: each.get(name) for name in names} for each in (self.declared, self.own)]
        pooled = [each.entry.get("id") for each in self.pooled(route, config) if not (declared and each.is_spare)]
        return fingerprints.of(files.digest([route.endpoint, _named_endpoint(route, config), variables, pooled]))


def routes(config: Data, jobs: list[Data]) -> Iterator[tuple[str, Route]]:
    """Yield each route that can have a declared key, with its use as the rehearsal words it."""
    for index, route in enumerate(chain.of(config)):
        yield f"fallback {index}" if index else "primary", route
    others = {tree.dotted(key): entry for key, entry in chain.auxiliary_routes(config).items()}
    others |= {f"the cron job {job.get('name')}": job for job in jobs if not job.get("no_agent")}
    for use, entry in others.items():
        # With an address or a key of its own, it is not meant to get the provider's.
        if entry.get("provider") and not any(map(entry.get, ("base_url", "api_key", "key_env"))):
            yield use, Route.from_entry(entry | {"model": entry.get("model") or ""})


def store_of(agent: Agent) -> Data:
    with log.ignoring(Failure, OSError):  # the audit names a file that the agent cannot read
        return files.read_json(agent.home / "auth.json")
    return {}


def pools_of(store: Data) -> Data:
    return tree.section(store, "credential_pool")


def entries_of(store: Data, pool: str) -> list[Data]:
    entries = pools_of(store).get(pool)
    return [each for each in entries if isinstance(each, dict)] if isinstance(entries, list) else []


def _is_added(entry: Data) -> bool:
    """Return whether someone added this entry. Hermes makes the others anew, from variables and files."""
    return str(entry.get("source", "manual")).startswith("manual")


def added(store: Data) -> Iterator[Pooled]:
    return (Pooled(pool, entry) for pool in pools_of(store) for entry in entries_of(store, pool) if _is_added(entry))


def has_added_keys(store: Data) -> bool:
    """Return whether anything was added to the pool of a provider that takes keys."""
    return any(not providers.needs_login(each.pool) for each in added(store))


def _rank(entry: Data) -> int:
    return entry["priority"] if isinstance(entry.get("priority"), int) else 0


def _named_endpoint(route: Route, config: Data) -> Data | None:
    return None if route.provider in providers.IN_EVERY_RELEASE else chain.named_endpoint(config, route.provider)
