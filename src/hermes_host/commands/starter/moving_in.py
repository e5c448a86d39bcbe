"""`init --from`: an existing Hermes config as a declaration."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from hermes_host.commands.starter.vault import Secrets
from hermes_host.compile import desired_state
from hermes_host.compile.draft import Draft
from hermes_host.compile.reading import keys_for_side_routes
from hermes_host.declaration.model import McpServer
from hermes_host.declaration.parse import parse
from hermes_host.declaration.pins import releases
from hermes_host.declaration.problems import Code, Problem, errors
from hermesctl.base import envfile, files, redact, tree, yamlfile
from hermesctl.base.errors import BadInput
from hermesctl.base.files import Data
from hermesctl.contract import chain, providers
from hermesctl.contract.chain import Route
from hermesctl.contract.platforms import PLATFORMS
from hermesctl.contract.reading import unread
from hermesctl.contract.ways_in import NOBODY, PAIRING_FOLDERS

_ID_LISTS = ("allow_admin_from", "group_allow_admin_from", "allow_from", "group_allow_from")


class Import:
    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise BadInput(f"{path}: is not a file. Name Hermes' config.yaml.")
        self.path, self.secrets = path, Secrets()
        self.to_fill: list[str] = []
        self.dropped: list[str] = []
        self.renamed: list[str] = []
        self._known = releases.known_to(releases.FOR_A_NEW_HOST)
        self._config: Data = json.loads(json.dumps(yamlfile.read(path), default=str))
        self._variables = envfile.read(path.with_name(".env"))  # for ids, and to see which platforms are on
        self._variables_used: set[str] = set()
        never_asks = tree.get(self._config, ("approvals", "mode"), None) in ("off", False)
        self.settings: Data = {
            "hermes_version": releases.FOR_A_NEW_HOST,
            "hermes_posture": "autonomous" if never_asks else "personal",
            "hermes_models": self._models(),
            "hermes_chat": self._chat(),
            "hermes_mcp_servers": self._servers(),
            "hermes_config": self._rest(),
        }
        if tree.get(self._config, ("terminal", "backend")) == "docker":
            self.settings["hermes_sandbox"] = "docker"
        self._drop_what_is_refused()
        self._name_what_cannot_work()
        self._name_what_is_left(never_asks)
        self._name_pairings()

    def _name_what_is_left(self, never_asks: bool) -> None:
        if never_asks:
            self.to_fill.append("hermes_posture: it is autonomous, as approvals were off. That approves cron jobs too")
        used = {*self.secrets.values, *self._variables_used}
        if left := [name for name in self._variables if name not in used]:
            self.dropped.append(f"from .env: {', '.join(left)}. Put what you need into hermes_env or hermes_secrets")
        local = [
            tree.dotted(key)
            for key, text in tree.strings(self.settings)
            if key[-1] == "command" or "plugins" in key or text.startswith(("/", "./", "~/"))
        ]
        if local:
            self.to_fill.append(f"the programs, plugins and paths that the new host must have: {', '.join(local)}")

    def _name_what_cannot_work(self) -> None:
        declaration = parse(self.settings | {"hermes_secrets": self.secrets.values})[0]
        assert declaration, "what is refused has been dropped"
        for names in keys_for_side_routes(Draft(declaration)).values():
            self.secrets.need(next(filter(self._variables.get, names), names[0]))
        warnings = [each for each in self._problems() if each.is_warning]
        self.to_fill += [str(each) for each in warnings if each.key[0] in ("hermes_config", "hermes_models")]
        self.dropped += [f"from .env: {each}" for each in unread.variables(self._variables, self._known.vocabulary)]

    def _name_pairings(self) -> None:
        for folder in PAIRING_FOLDERS:
            for path in sorted((self.path.parent / folder).glob("*-approved.json")):
                platform = path.name.removesuffix("-approved.json")
                owners = tree.get(self.settings, ("hermes_chat", platform, "owners"), ())
                if paired := redact.printable(", ".join(user for user in files.read_json(path) if user not in owners)):
                    self.dropped.append(f"{platform} users who were paired ({paired}): only hermes_chat lets people in")

    def _models(self) -> list[Data]:
        routes = chain.of(self._config)
        self.dropped += ["a fallback that lacks provider or model"] * len(chain.incomplete(self._config))
        if not routes:
            self.to_fill.append("hermes_models: the config names no primary model")
            routes = chain.of(self._config | {"model": {"provider": "openrouter", "default": "change/me"}})
        entries = [self._model(route) for route in routes]
        self._config = tree.merged(chain.normalised(self._config), {}, chain.CHAIN_KEYS)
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
        definition = chain.named_endpoint(self._config, provider)
        if definition is None and (proper := self._known.aliases.get(provider.lower(), "custom")) != "custom":
            self.renamed.append(f"the provider {provider} to {proper}, which is Hermes' own name for it")
            provider = proper
        entry = {"provider": provider, "model": model}
        if provider in self._known.providers:
            built_in = providers.BUILT_IN[provider]
            if owner and not provider.startswith(owner):
                raise BadInput(f"{self.path}: {route} has the base_url of {owner}. Remove the one that is left over.")
            if built_in.keys:
                name = next(filter(self._variables.get, built_in.keys), built_in.keys[0])
                self.secrets.keep(name, endpoint.pop("api_key")) if "api_key" in endpoint else self.secrets.need(name)
            if address and not owner:
                entry |= {"base_url": address}
        elif definition is not None:
            if address and address.rstrip("/") != str(definition.get("base_url", address)).rstrip("/"):
                raise BadInput(
                    f"{self.path}: {route} has another base_url than the definition of {provider}. Make them agree."
                )
            endpoint = {key: value for key, value in endpoint.items() if definition.get(key) != value}
        else:
            entry |= {"base_url": address} if address else {}
            entry |= {"api_mode": endpoint.pop("api_mode")} if "api_mode" in endpoint else {}
            if "api_key" in endpoint:
                entry["key_env"] = self.secrets.keep(f"{provider}_api_key", str(endpoint.pop("api_key")))
            elif name := endpoint.pop("key_env", None) or endpoint.pop("api_key_env", None):
                entry["key_env"] = self.secrets.need(name)
        self.dropped += [f"{key} of {route}: a declared route does not take it" for key in endpoint]
        return dict(self.secrets.replaced(entry, (provider,)))

    def _chat(self) -> Data:
        chat = {name: platform for name in PLATFORMS if (platform := self._platform(name))}
        if not chat:
            self.to_fill.append("hermes_chat: the config does not say which platform is on, or for whom")
        return chat

    def _platform(self, name: str) -> Data | None:
        blocks = tree.platform_blocks(name)
        taken: list[tree.KeyPath] = []

        def take(setting: str) -> Any:
            said = [
                value
                for block in blocks
                if (value := tree.get(self._config, (*block, setting), None)) not in (None, "")
            ]
            if any(_ids(value) != _ids(said[0]) for value in said):
                raise BadInput(f"{self.path}: {setting} of {name} is set twice, to different values. Keep one.")
            taken.extend((*block, setting) for block in blocks)
            self._variables_used.add(variable := f"{name}_{setting}".upper())
            return said[0] if said else self._variables.get(variable)

        admins, group_admins, *allowed = (_ids(take(setting)) for setting in (*_ID_LISTS, "allowed_users"))
        enabled, token, home = take("enabled"), take("token"), take("home_channel")
        users = list(dict.fromkeys(each for ids in allowed for each in ids))
        owners = [each for each in admins or group_admins or users if each.isdigit()]
        if enabled is False or not (enabled or token or owners or PLATFORMS[name].token in self._variables):
            self._config = tree.merged(self._config, {}, taken)
            self.dropped += [f"the token and users of {name}: it is turned off"] if token or owners else []
            return None
        variable = self.secrets.need(PLATFORMS[name].token)
        if token and "${" not in token:
            self.secrets.keep(variable, token)
        if others := [each for each in users if each not in owners]:
            why = "an owner is an admin with a numeric id. For others, see the posture guests"
            self.dropped.append(f"{name} users who are not owners ({', '.join(others)}): {why}")
        if not owners:
            self.to_fill.append(f"hermes_chat.{name}.owners: your numeric user id")
        platform: Data = {"owners": owners or [NOBODY]}
        if home := _ids(home.get("chat_id") if isinstance(home, dict) else home):
            platform["home_channel"] = home[0]
        if name == "discord":
            platform["require_mention"] = str(take("require_mention")).lower() != "false"
            platform["channels"] = _ids(take("allowed_channels"))
        self._config = tree.merged(self._config, {}, taken)
        return platform

    def _servers(self) -> Data:
        servers, listed = {}, self._config.pop("mcp_servers", None)
        for name, entry in listed.items() if isinstance(listed, dict) else ():
            if (
                not isinstance(entry, dict)
                or entry.pop("enabled", True) is False
                or not entry.keys() & {"command", "url"}
            ):
                self.dropped.append(f"mcp_servers.{name}: it is off, or has neither command nor url")
                continue
            if entry.get("command") and entry.get("url"):
                raise BadInput(f"{self.path}: mcp_servers.{name} has both a command and a url. Keep one.")
            self.dropped += [
                f"mcp_servers.{name}.{key}: is no setting here" for key in entry if key not in McpServer.model_fields
            ]
            kept = {key: value for key, value in entry.items() if key in McpServer.model_fields and value}
            servers[name] = self.secrets.replaced(kept, ("mcp_servers", name))
        return servers

    def _rest(self) -> Data:
        unwanted, repaired = [("_config_version",), ("onboarding", "seen")], Data()
        for key, value in tree.leaves(self._config):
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
        rest = tree.merged({}, tree.merged(self._config, repaired, unwanted))
        for key, name in tree.strings(rest):
            if key[-1] in ("key_env", "api_key_env"):
                self.secrets.need(name)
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
                    key[0] in ("hermes_config", "hermes_mcp_servers")
                    and tree.get(self.settings, key) is not tree.MISSING
                ):
                    self.settings = tree.merged(self.settings, {}, [key])
                else:
                    continue
                self.dropped.append(f"{tree.dotted(key[1:])}: {problem.message.partition('. ')[0]}")
        if problems := errors(self._problems()):
            raise BadInput("\n".join([f"{self.path}: cannot be declared as it is.", *map(str, problems)]))

    def _problems(self) -> list[Problem]:
        declaration, problems = parse(self.settings | {"hermes_secrets": self.secrets.values})
        return problems or (desired_state(declaration)[1] if declaration else [])


def _ids(value: Any) -> list[str]:
    items = value if isinstance(value, list) else str("" if value is None else value).split(",")
    return [text for item in items if (text := str(item).strip())]
