"""`init --from`: an existing Hermes home as a declaration that allows no more than the home did."""

from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from pydantic import TypeAdapter

from hermes_host.commands.init import chat, comparison, home, jobs, models, servers, skills, tools, variables, vault
from hermes_host.commands.init.conversion import Conversion
from hermes_host.commands.init.home import NEW_RELEASE
from hermes_host.compile import broker, desired_state
from hermes_host.compile.draft import Draft
from hermes_host.compile.lint import keys_for_auxiliary_routes
from hermes_host.declaration import pins
from hermes_host.declaration.model import Declaration
from hermes_host.declaration.parse import parse
from hermes_host.declaration.pins import releases
from hermes_host.declaration.problems import Kind, errors
from hermes_host.declaration.tools import TimeZone
from hermesctl.base import files, tree
from hermesctl.base.errors import BadInput
from hermesctl.base.files import Data
from hermesctl.contract import access_variables, features, moving
from hermesctl.contract.lint import restrictions, unread

# Hermes takes settings from these too, and an import does not.
_OTHER_SETTINGS = {
    "gateway.json": "The old home has a gateway.json, which may hold limits. Copy those to hermes_config.",
    "active_profile": "The old home runs another profile than this one. Import its folder in profiles/ instead.",
}
# All of a home that an import looks at.
READ = (
    *("config.yaml", ".env", "cron/jobs.json", "scripts", "skills"),
    *access_variables.PAIRING_FOLDERS,
    *_OTHER_SETTINGS,
)

_OF_THE_OWNER = ("plugins", "hooks", "profiles", "workspace", "sandboxes", "skins", "honcho.json")
_TIMED_RESETS = (("session_reset",), ("gateway", "session_reset"))


class Import(Conversion):
    def __init__(self, path: Path, beside_it: Sequence[str] = (), *, with_secrets: bool = False) -> None:
        old = home.read(path)
        super().__init__(path, old, vault.Secrets(variables.secret_ones(old)))
        self.settings = {
            "hermes_version": releases.FOR_A_NEW_HOST,
            "hermes_posture": "autonomous" if old.get("approvals", "mode") == "off" else "personal",
            "hermes_models": models.chain_of(self),
        }
        servers.take(self)
        chat.take_platforms(self)
        chat.take_the_api(self)
        chat.name_the_dashboard(self)
        tools.take(self)
        self._take_the_time_zone()
        self._drop_what_is_not_read()
        self.settings["hermes_config"] = self._rest()
        self.settings.setdefault("hermes_tools", {})["security_updates"] = True
        if old.get("terminal", "backend") == "docker":
            self.settings["hermes_sandbox"] = "docker"
        self._drop_what_is_refused()
        chat.turn_the_others_off(self)
        self._ask_for_keys()
        jobs.take(self, with_skills=True)
        variables.take(self, with_secrets=with_secrets)
        self._name_what_is_left(beside_it)
        self._turn_the_broker_on()
        self._compare()
        skills.declare(self)  # last, as their folders are not written yet

    def _declaration(self) -> Declaration:
        declaration = parse(self.settings | {"hermes_secrets": self.secrets.values})[0]
        assert declaration, "what is refused has been dropped"
        return declaration

    def _compare(self) -> None:
        """Leave the inventory invalid if it allows anything that the old home did not."""
        compiled = desired_state(self._declaration())[0].config
        secrets = {name: self.secrets.values.get(name) or "unknown" for name in compiled.secret_names}
        after = home.Home(compiled.home, {name: value for name, value in (compiled.env | secrets).items() if value})
        self.to_decide += comparison.widenings(self.old, after, compiled.managed, self.server_names)
        for name, question in _OTHER_SETTINGS.items():
            if files.read_any_text(self.path.with_name(name)).strip() not in ("", "{}", "default"):
                self.to_decide.append(question)
        if self.to_decide:
            questions = [self.secrets.hidden_in(question) for question in dict.fromkeys(self.to_decide)]
            self.settings = {"hermes_to_decide": questions} | self.settings

    def _turn_the_broker_on(self) -> None:
        declaration = parse(self.settings | {"hermes_broker": {}, "hermes_secrets": self.secrets.values})[0]
        assert declaration, "what is refused has been dropped"
        state, problems = desired_state(declaration)
        values = {name: value for name, value in self.secrets.values.items() if value}
        refused = errors(problems)
        anyway = self.problems() if refused else []
        if in_the_way := [*(each for each in refused if each not in anyway), *broker.unfit_keys(state, values)]:
            self.to_fill.append(
                f"hermes_broker: {{}}, to hide the keys from the agent. First: {in_the_way[0].in_one_line()}"
            )
        elif state.broker and state.broker.names:
            self.settings["hermes_broker"] = {}
            self.changed.append(
                f"hermes_broker hides {', '.join(state.broker.names)} from the agent. "
                "Rotate them once it has moved in, as its old chats may hold them"
            )

    def _take_the_time_zone(self) -> None:
        zone = self.old.variables.get("HERMES_TIMEZONE") or self.config.get("timezone")
        with suppress(ValueError):  # then it stays in hermes_config, which judges it
            self.settings["hermes_timezone"] = TypeAdapter(TimeZone).validate_python(zone)
            self.config.pop("timezone", None)
            self.variables_used.add("HERMES_TIMEZONE")

    def _ask_for_keys(self) -> None:
        at_hand = self.old.variables
        chosen = (name for _, name in features.chosen(self.settings.get("hermes_config", {}), (), ()))
        for names in (
            *keys_for_auxiliary_routes(Draft(self._declaration())).values(),
            *filter(None, map(features.KEYS.get, chosen)),
        ):
            self.secrets.need(next(filter(at_hand.get, names), names[0]))
        for preset in filter(None, map(pins.PRESETS.get, self.settings.get("hermes_mcp_servers", ()))):
            for name in filter(at_hand.get, preset.optional_secrets):
                self.secrets.need(name)

    def _name_what_is_left(self, beside_it: Sequence[str]) -> None:
        if self.settings["hermes_posture"] == "autonomous":
            self.to_fill.append("hermes_posture: it is autonomous, as approvals were off. That approves cron jobs too")
        local = [
            tree.dotted(key)
            for key, text in tree.strings(self.settings)
            if key[-1] == "command" or key[1:3] == ("plugins", "enabled") or text.startswith(("/", "./", "~/"))
        ]
        if local:
            self.to_fill.append(f"the programs, plugins and paths that the new host must have: {', '.join(local)}")
        warnings = [each for each in self.problems() if each.is_warning and each.kind is not Kind.IGNORED_BY_HERMES]
        self.to_fill += [each.in_one_line() for each in warnings if each.key[0] in ("hermes_config", "hermes_models")]
        self.to_review += dict.fromkeys(vault.to_review(self.settings))
        carried = [name for name in beside_it if any(fnmatchcase(name, pattern) for pattern in moving.CARRIED)]
        self.for_move_in.append(", ".join(carried))  # the report leaves out what is empty
        self.dropped += [f"{name}: `move-in` does not carry it either" for name in beside_it if name in _OF_THE_OWNER]

    def _drop_what_is_not_read(self) -> None:
        """Tell the keys that never had an effect from those that lose theirs with the new release."""
        old, new, lost = self.old.known, NEW_RELEASE, []
        never_read = {each.key for each in unread.keys(self.config, old.known_keys)}
        meant_as_limits = {each.key for each in restrictions.ineffective(self.config, new.known_keys)}
        has_plugins = bool(self.old.get("plugins", "enabled"))  # which may read any key
        unwanted = [each.key for each in unread.keys(self.config, new.known_keys) if each.key not in meant_as_limits]
        unwanted = [key for key in unwanted if tree.get(self.config, key) is not tree.MISSING]  # not those in lists
        for key in dict.fromkeys([*unwanted, *(each for each in _TIMED_RESETS if self.old.get(*each))]):
            leaves = tree.leaves(tree.nested(key, tree.get(self.config, key)))
            is_unused = all(value in (None, "", []) or old.is_default(path, value) for path, value in leaves)
            if key in _TIMED_RESETS and self.old.is_earlier and self.old.get(*key, "mode") not in (None, "none"):
                self.changed.append(
                    f"chats no longer start afresh by themselves: Hermes {releases.FOR_A_NEW_HOST} has no "
                    "session_reset. A long chat costs more for each message, so send /new now and then"
                )
            elif key in never_read and has_plugins and not is_unused and key[0] not in new.known_keys.types:
                continue
            elif key in never_read or is_unused or key in _TIMED_RESETS:
                self.without_effect.append(tree.dotted(key))
            else:
                lost.append(tree.dotted(key))
            self.config = tree.merged(self.config, {}, [key])
        if lost:
            self.changed.append(f"Hermes {releases.FOR_A_NEW_HOST} no longer reads {', '.join(lost)}")

    def _rest(self) -> Data:
        for key, feature in features.chosen(self.config, (), ()):
            value = tree.get(self.config, key)
            is_speech = key[0] in ("stt", "tts") and feature in features.FEATURES
            if is_speech and NEW_RELEASE.is_default(key, value):  # so nobody may have chosen it
                self.to_fill.append(f"{tree.dotted(key)}: {value} in hermes_config, if you use it. That installs it")
        unwanted = [("_config_version",), ("onboarding", "seen")]
        for key, value in tree.leaves(self.config):
            # Left out, auto_prune would be off, whatever the release's default.
            if value in (None, "") or (NEW_RELEASE.is_default(key, value) and key != ("sessions", "auto_prune")):
                unwanted.append(key)
                if value is None and NEW_RELEASE.default_type(key) in ("int", "float"):
                    self.dropped.append(f"{tree.dotted(key)}: it is blank, so it takes Hermes' default")
        return dict(self.secrets.replaced(tree.merged({}, tree.merged(self.config, {}, unwanted)), ()))

    def _drop_what_is_refused(self) -> None:
        """Make the settings valid. The comparison finds whatever that has widened."""
        for _ in range(3):  # a setting that cannot be read hides the problems behind it
            if not (problems := errors(self.problems())):
                return
            chat.drop_refused_platforms(self, problems)
            for problem in errors(self.problems()):
                key = tuple(step for step in problem.key if isinstance(step, str))
                if problem.kind is Kind.IGNORED_BY_HERMES and key[-1] == "base_url":
                    del self.settings["hermes_models"][problem.key[1]]["base_url"]
                    key = ("", f"the base_url of {self.settings['hermes_models'][problem.key[1]]['model']}")
                elif key[0] == "hermes_config" and tree.get(self.settings, key) is not tree.MISSING:
                    self.settings = tree.merged(self.settings, {}, [key])
                else:
                    continue
                self.dropped.append(f"{tree.dotted(key[1:])}: {problem.first_sentence}")
        if problems := errors(self.problems()):
            raise BadInput("\n".join([f"{self.path}: cannot be declared as it is.", *map(str, problems)]))
