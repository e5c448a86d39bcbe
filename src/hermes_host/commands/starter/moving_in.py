"""`init --from`: an existing Hermes home as a declaration."""

import json
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from hermes_host.commands.starter import chat, jobs, vault
from hermes_host.commands.starter.servers import as_preset
from hermes_host.commands.starter.vault import Secrets
from hermes_host.compile import desired_state
from hermes_host.compile.draft import Draft
from hermes_host.compile.reading import keys_for_side_routes
from hermes_host.declaration import pins
from hermes_host.declaration.equipment import TimeZone
from hermes_host.declaration.model import McpServer
from hermes_host.declaration.parse import parse
from hermes_host.declaration.pins import releases
from hermes_host.declaration.problems import Code, Problem, errors
from hermesctl.base import envfile, files, redact, tree, yamlfile
from hermesctl.base.errors import BadInput
from hermesctl.base.files import Data
from hermesctl.contract import chain, features, moving, providers, reach, ways_in
from hermesctl.contract.chain import Route
from hermesctl.contract.platforms import ONLY_AS_DECLARED, PLATFORMS
from hermesctl.contract.reading import unread

READ = (
    "config.yaml",
    ".env",
    "cron/jobs.json",
    "scripts",
    *ways_in.PAIRING_FOLDERS,
)  # all of a home that this looks at

_OF_THE_OWNER = ("plugins", "hooks", "profiles", "workspace", "sandboxes", "skins", "gateway.json", "honcho.json")


class Import:
    def __init__(self, path: Path, beside_it: Sequence[str] = (), *, with_secrets: bool = False) -> None:
        self.path, self.for_move_in = path, list[str]()
        self.to_fill: list[str] = []
        self.dropped: list[str] = []
        self.renamed: list[str] = []
        self._known = releases.known_to(releases.FOR_A_NEW_HOST)
        self.config: Data = _as_json(yamlfile.read(path))
        # The gateway also takes a variable from the top of the config, where older releases wrote the home channel.
        at_the_top = [name for name, value in self.config.items() if name.isupper() and isinstance(value, str | int)]
        self.variables = {name: str(self.config.pop(name)) for name in at_the_top}
        self.variables |= {name: value for name, value in envfile.read(path.with_name(".env")).items() if value}
        self.secrets = Secrets(self.variables)
        self.variables_used: set[str] = set()
        never_asks = tree.get(self.config, ("approvals", "mode"), None) in ("off", False)
        self.settings: Data = {
            "hermes_version": releases.FOR_A_NEW_HOST,
            "hermes_posture": "autonomous" if never_asks else "personal",
            "hermes_models": self._models(),
        }
        self.settings["hermes_chat"] = chat.platforms(self)
        self.settings |= {"hermes_api": api} if (api := chat.api(self)) else {}
        chat.name_the_dashboard(self)
        self._take_the_time_zone()
        self.settings |= {"hermes_mcp_servers": self._servers(), "hermes_config": self._rest()}
        self.settings["hermes_tools"] = {"security_updates": True}
        if tree.get(self.config, ("terminal", "backend")) == "docker":
            self.settings["hermes_sandbox"] = "docker"
        self._drop_what_is_refused()
        self._ask_for_keys()
        self._take_the_jobs()
        self._take_variables(list(self.variables) if with_secrets else at_the_top)
        self._name_what_cannot_work()
        self._name_what_is_left(never_asks)
        self._name_pairings()
        carried = [name for name in beside_it if any(fnmatchcase(name, pattern) for pattern in moving.CARRIED)]
        self.for_move_in += [", ".join(carried)] * bool(carried)
        self.dropped += [f"{name}: `move-in` does not carry it either" for name in beside_it if name in _OF_THE_OWNER]

    def _take_the_time_zone(self) -> None:
        zone = self.variables.get("HERMES_TIMEZONE") or self.config.get("timezone")
        with suppress(ValueError):  # then it stays in hermes_config, which judges it
            self.settings["hermes_timezone"] = TypeAdapter(TimeZone).validate_python(zone)
            self.config.pop("timezone", None)
            self.variables_used.add("HERMES_TIMEZONE")

    def _ask_for_keys(self) -> None:
        declaration = parse(self.settings | {"hermes_secrets": self.secrets.values})[0]
        assert declaration, "what is refused has been dropped"
        chosen = (name for _, name in features.chosen(self.settings.get("hermes_config", {}), (), ()))
        for names in (
            *keys_for_side_routes(Draft(declaration)).values(),
            *filter(None, map(features.KEYS.get, chosen)),
        ):
            self.secrets.need(next(filter(self.variables.get, names), names[0]))
        for preset in filter(None, map(pins.PRESETS.get, self.settings.get("hermes_mcp_servers", ()))):
            for name in filter(self.variables.get, preset.optional_secrets):
                self.secrets.need(name)

    def _take_the_jobs(self) -> None:
        try:
            stored = list(jobs.stored_in(self.path.parent))
        except jobs.Unfit as why:
            self.dropped.append(f"cron/jobs.json: {why}")
            return
        for name, job in stored:
            try:
                self._take_a_job(name, job)
            except jobs.Unfit as why:
                self.for_move_in.append(f"the job {job.get('name') or job.get('id')}, as {why}")

    def _take_a_job(self, name: str | None, job: Data) -> None:
        if not name:
            raise jobs.Unfit("it has no name of its own")
        entry = jobs.declared(job, self.path.parent)
        servers, own = list(self.settings.get("hermes_mcp_servers", ())), job.get("enabled_toolsets")
        if "toolsets" in entry and not {"no_mcp", *servers} & set(map(str, own or ())):  # Hermes then adds them all
            entry["toolsets"] += servers
        if any(self.secrets.are_in(text) for text in (str(job["name"]), *(text for _, text in tree.strings(entry)))):
            raise jobs.Unfit("it may hold a secret")
        if problems := errors(self._problems({"hermes_cron": {name: entry}})):
            raise jobs.Unfit(f"hermes_cron refuses its {problems[0].key[-1]}: {problems[0].message.partition('. ')[0]}")
        self.settings.setdefault("hermes_cron", {})[name] = entry
        self.renamed += [f"the job {job['name']} to {name}"] * (name != job["name"])

    def _take_variables(self, names: list[str]) -> None:
        """Each one that `validate` has nothing against. Those that let people in are the business of hermes_chat."""
        known = self._problems()
        for name, value in ((name, self.variables[name]) for name in names):
            is_a_secret = name in self.secrets.values or vault.is_secret(name, value)
            if name not in self.secrets.values:
                setting = {"hermes_secrets" if is_a_secret else "hermes_env": {name: value}}
                is_ours = name in self.variables_used or name in (PLATFORMS[each].token for each in ONLY_AS_DECLARED)
                if (
                    is_ours
                    or reach.bears_on_access(name)
                    or [each for each in self._problems(setting) if each not in known]
                ):
                    continue
            if is_a_secret and (why := envfile.why_unfit(name, value)):
                self.to_fill.append(f"{name}: its value in .env {why}")
            elif is_a_secret:
                self.secrets.values[name] = self.secrets.values.get(name) or value
            else:
                self.settings.setdefault("hermes_env", {})[name] = value
                self.variables_used.add(name)

    def _name_what_is_left(self, never_asks: bool) -> None:
        if never_asks:
            self.to_fill.append("hermes_posture: it is autonomous, as approvals were off. That approves cron jobs too")
        used = {*self.secrets.values, *self.variables_used}
        if left := [name for name in self.variables if name not in used]:
            self.dropped.append(f"from .env: {', '.join(left)}. Put what you need into hermes_env or hermes_secrets")
        local = [
            tree.dotted(key)
            for key, text in tree.strings(self.settings)
            if key[-1] == "command" or "plugins" in key or text.startswith(("/", "./", "~/"))
        ]
        if local:
            self.to_fill.append(f"the programs, plugins and paths that the new host must have: {', '.join(local)}")

    def _name_what_cannot_work(self) -> None:
        warnings = [each for each in self._problems() if each.is_warning]
        self.to_fill += [each.in_one_line() for each in warnings if each.key[0] in ("hermes_config", "hermes_models")]
        self.dropped += [f"from .env: {each}" for each in unread.variables(self.variables, self._known.vocabulary)]

    def _name_pairings(self) -> None:
        for folder in ways_in.PAIRING_FOLDERS:
            for path in sorted((self.path.parent / folder).glob("*-approved.json")):
                platform = path.name.removesuffix("-approved.json")
                owners = tree.get(self.settings, ("hermes_chat", platform, "owners"), ())
                if paired := redact.printable(", ".join(user for user in files.read_json(path) if user not in owners)):
                    self.dropped.append(f"{platform} users who were paired ({paired}): only hermes_chat lets people in")

    def _models(self) -> list[Data]:
        routes = chain.of(self.config)
        self.dropped += ["a fallback that lacks provider or model"] * len(chain.incomplete(self.config))
        if not routes:
            self.to_fill.append("hermes_models: the config names no primary model")
            routes = chain.of(self.config | {"model": {"provider": "openrouter", "default": "change/me"}})
        entries = [self._model(route) for route in routes]
        self.config = tree.merged(chain.normalised(self.config), {}, chain.CHAIN_KEYS)
        return [entry for index, entry in enumerate(entries) if entry not in entries[:index]]

    def _model(self, route: Route) -> Data:
        provider, model, endpoint = route.provider, route.model, dict(route.endpoint)
        address = str(endpoint.pop("base_url", None) or endpoint.pop("api_base", None) or "")
        owner = next((name for host, name in providers.HOSTS.items() if f"//{host}" in address), None)
        if provider == "auto":
            prefix, _, rest = model.partition("/")
            is_named = prefix == "openrouter" and "/" in rest
            provider, model = owner or ("custom" if address else "openrouter"), rest if is_named else model
            if not (address or is_named):
                self.to_fill.append(f"hermes_models: check the provider of {model}, which the config leaves open")
        definition = chain.named_endpoint(self.config, provider)
        if definition is None and (proper := self._known.aliases.get(provider.lower(), "custom")) != "custom":
            self.renamed.append(f"the provider {provider} to {proper}, which is Hermes' own name for it")
            provider = proper
        entry = {"provider": provider, "model": model}
        if provider in self._known.providers:
            built_in = providers.BUILT_IN[provider]
            if owner and not provider.startswith(owner):
                raise BadInput(f"{self.path}: {route} has the base_url of {owner}.\nRemove the one that is left over.")
            if built_in.keys:
                name = next(filter(self.variables.get, built_in.keys), built_in.keys[0])
                self.secrets.keep(name, endpoint.pop("api_key")) if "api_key" in endpoint else self.secrets.need(name)
            if address and not owner:
                entry |= {"base_url": address}
        elif definition is not None:
            if address and address.rstrip("/") != str(definition.get("base_url", address)).rstrip("/"):
                raise BadInput(
                    f"{self.path}: {route} has another base_url than the definition of {provider}.\nMake them agree."
                )
            endpoint = {key: value for key, value in endpoint.items() if definition.get(key) != value}
        else:
            entry |= {"base_url": address} if address else {}
            entry |= {"api_mode": endpoint.pop("api_mode")} if "api_mode" in endpoint else {}
            if "api_key" in endpoint:
                entry["key_env"] = self.secrets.keep(f"{provider}_api_key", str(endpoint.pop("api_key")))
            elif name := endpoint.pop("key_env", None) or endpoint.pop("api_key_env", None):
                entry["key_env"] = name
        self.dropped += [f"{key} of {route}: a declared route does not take it" for key in endpoint]
        return dict(self.secrets.replaced(entry, (provider,)))

    def _servers(self) -> Data:
        servers, written = Data(), self.config.pop("mcp_servers", None)
        for name, entry in (listed := written if isinstance(written, dict) else {}).items():
            if (
                not isinstance(entry, dict)
                or entry.pop("enabled", True) is False
                or not entry.keys() & {"command", "url"}
            ):
                self.dropped.append(f"mcp_servers.{name}: it is off, or has neither command nor url")
                continue
            if entry.get("command") and entry.get("url"):
                raise BadInput(f"{self.path}: mcp_servers.{name} has both a command and a url.\nKeep one.")
            self.dropped += [
                f"mcp_servers.{name}.{key}: is no setting here" for key in entry if key not in McpServer.model_fields
            ]
            kept = {key: value for key, value in entry.items() if key in McpServer.model_fields and value}
            if (preset := as_preset(kept)) and (preset[0] == name or preset[0] not in (*servers, *listed)):
                self.renamed.append(f"the MCP server {name} to the preset {preset[0]}, which hermes-host installs")
                name, kept = preset
            if kept.get("auth") == "oauth":
                self.to_fill.append(
                    f"the login of the MCP server {name}: `move-in` brings it, and `up` fails until then"
                )
            servers[name] = self.secrets.replaced(kept, ("mcp_servers", name))
        return servers

    def _rest(self) -> Data:
        for key, feature in features.chosen(self.config, (), ()):
            value = tree.get(self.config, key)
            is_speech = key[0] in ("stt", "tts") and feature in features.FEATURES
            if is_speech and self._known.is_default(key, value):  # so nobody may have chosen it
                self.to_fill.append(f"{tree.dotted(key)}: {value} in hermes_config, if you use it. That installs it")
        unwanted, repaired = [("_config_version",), ("onboarding", "seen")], Data()
        for key, value in tree.leaves(self.config):
            # Left out, auto_prune would be off, whatever the release's default.
            if value in (None, "") or (self._known.is_default(key, value) and key != ("sessions", "auto_prune")):
                unwanted.append(key)
                if value is None and self._known.default_type(key) in ("int", "float"):
                    self.dropped.append(f"{tree.dotted(key)}: it is blank, so it takes Hermes' default")
            elif "toolsets" in "".join(key) and isinstance(value, str) and value.startswith("["):
                with suppress(ValueError):
                    repaired = tree.merged(repaired, tree.nested(key, json.loads(value)))
                    self.to_fill.append(
                        f"{tree.dotted(key)}: check it. It was text, which Hermes 0.19 ignores, and is now a list"
                    )
        rest = tree.merged({}, tree.merged(self.config, repaired, unwanted))
        return dict(self.secrets.replaced(rest, ()))

    def _drop_what_is_refused(self) -> None:
        for _ in range(3):  # a setting that cannot be read hides the problems behind it
            problems = errors(self._problems())
            for problem in problems:
                key = tuple(str(step) for step in problem.key)
                if problem.code is Code.IGNORED_BY_HERMES and key[-1] == "base_url":
                    del self.settings["hermes_models"][problem.key[1]]["base_url"]
                    key = ("", f"the base_url of {self.settings['hermes_models'][problem.key[1]]['model']}")
                elif (
                    key[0] in ("hermes_config", "hermes_mcp_servers", "hermes_toolsets")
                    and tree.get(self.settings, key) is not tree.MISSING
                ):
                    self.settings = tree.merged(self.settings, {}, [key])
                elif key[0] == "hermes_chat" and key[1] in self.settings.get(key[0], {}).keys() - ONLY_AS_DECLARED:
                    self.settings = tree.merged(self.settings, {}, [key[:2]])
                    for name in ways_in.SWITCHES[key[1]]:  # which would turn it on
                        self.secrets.values.pop(name, None)
                else:
                    continue
                self.dropped.append(f"{tree.dotted(key[1:])}: {problem.message.partition('. ')[0]}")
        if problems := errors(self._problems()):
            raise BadInput("\n".join([f"{self.path}: cannot be declared as it is.", *map(str, problems)]))

    def _problems(self, more: Data | None = None) -> list[Problem]:
        settings = self.settings | {"hermes_secrets": self.secrets.values}
        declaration, problems = parse(
            settings | {key: settings.get(key, {}) | new for key, new in (more or {}).items()}
        )
        return problems or (desired_state(declaration)[1] if declaration else [])


def _as_json(data: Any) -> Any:
    """YAML also has dates, as values and as keys."""
    if isinstance(data, dict):
        return {str(key): _as_json(value) for key, value in data.items()}
    if isinstance(data, list):
        return list(map(_as_json, data))
    return data if isinstance(data, str | int | float | None) else str(data)
