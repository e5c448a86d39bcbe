"""What a host has besides its declaration, converted as `init --from` does, and checked against the host's settings."""

import json
import re
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from hermes_host.commands.init import TEMPLATE, jobs, models, rights, servers, variables, vault
from hermes_host.commands.init.conversion import Conversion
from hermes_host.commands.init.home import Home
from hermes_host.commands.init.jobs import Unfit
from hermes_host.compile import desired_state
from hermes_host.declaration import pins
from hermes_host.declaration.parse import parse
from hermes_host.declaration.problems import Problem, errors
from hermes_host.inventory import leaks
from hermes_host.inventory.host import Host
from hermesctl.base import envfile, files, redact, references, tree, yamledit
from hermesctl.base.errors import BadInput
from hermesctl.base.files import Data
from hermesctl.contract import access_variables, chain, prompt
from hermesctl.contract.platforms import PLATFORMS, declared_in

_ELSE = "Or remove it on the host, or accept it there with `hermesctl approve`."
_WITHOUT_YAML = {
    "command": 'the approval "Always" for `{}`, which widens access. List it in hermes_config.command_allowlist.',
    "plugin": "the plugin or hook {}, which widens access, as it is code. Put it into git, and into hermes_plugins.",
    "skill": "the skill {}. Put its folder beside the inventory and into hermes_skills, or let the brain keep it.",
    "unit": "the drop-in {}, which widens access. No setting stands for it.",
}


class _Secrets(vault.Secrets):
    """A value that has a name on the host keeps it, and no other value gets a name that is taken."""

    def __init__(self, named: dict[str, str], taken: set[str], others: list[str]) -> None:
        super().__init__(named)
        self.named, self.others = named, others
        self.values = {name: f"\0{name}" for name in taken} | dict[str, str | None](named)

    def keep(self, hint: str, value: object) -> str:
        return next((name for name in self.named if self.named[name] == str(value)), None) or super().keep(hint, value)

    def all(self) -> set[str]:
        return {*super().all(), *self.others}


class Additions(Conversion):
    """`settings` has only what is new. Whatever `validate` would refuse of it is in `left_out`."""

    def __init__(self, host: Host, found: Data) -> None:
        self.host, self.found, self.declared = host, found, host.desired.config
        self.left_out = [
            f"{text.format(redact.in_a_command(name))} {_ELSE}"
            for kind, text in _WITHOUT_YAML.items()
            for name in found[kind]
        ]
        self.notes: list[str] = []
        self.own_secrets: list[str] = []
        is_earlier = bool(host.declaration and host.declaration.release == pins.PYPI_RELEASE)
        old = Home(found["config"], found["variables"], is_earlier)
        self.taken = {*tree.section(host.settings, "hermes_secrets"), *self.declared.secret_names, *self.declared.env}
        named = {name: value for name, value in variables.secret_ones(old).items() if name not in self.taken}
        named |= {name: value for value, name in found["secrets"].items() if name in self.declared.secret_names}
        super().__init__(Path("config.yaml"), old, _Secrets(named, {*self.taken, *old.variables}, [*found["secrets"]]))
        known = self.problems()

        for name, value in old.variables.items():
            self._attempt(f"the variable {name}", partial(self._take_variable, name, value, is_secret=name in named))
        steps = [(tree.dotted(key), partial(self._take_setting, tuple(key), *rest)) for key, *rest in found["settings"]]
        steps += [("the switched chain", partial(self._take_the_chain))] if found["is_switched"] else []
        for what, step in [each for each in steps if not self._attempt(*each, is_final=False)]:
            self._attempt(what, step)  # it may have needed a later one
        self._take_jobs()

        self.notes += [each.in_one_line() for each in self.problems() if each not in known]
        self.notes += [*self.dropped, *self.changed, *self.to_decide, *(f"renamed {each}." for each in self.renamed)]
        if places := ", ".join(dict.fromkeys(vault.to_review(self.settings))):
            self.notes.append(f"a password can look like any word, so look for one in {places}.")

    def new_secrets(self) -> list[str]:
        """Return the names that hermes_secrets has to gain."""
        texts = dict(tree.strings(self.settings))
        used = {name for text in texts.values() for name in references.variables(text)}
        used |= {text for key, text in texts.items() if str(key[-1]).endswith("key_env")}
        found = (name for name, value in self.secrets.values.items() if value and name not in self.old.variables)
        return [*self.own_secrets, *(name for name in found if name in used - self.taken)]

    def source_of(self, secret: str) -> str:
        if secret in self.old.variables:
            return f"{secret} in .env"
        value = json.dumps(self.secrets.values[secret])[1:-1]
        key = next((key for key, held in tree.leaves(self.old.config) if value in json.dumps(held)), ["model"])
        return self.secrets.hidden_in(f"what ${{{secret}}} stands for in config.yaml, under {tree.dotted(key)}")

    def setting(self, name: str) -> Any:
        return self._pasted(self.settings).get(name)

    def problems(self, more: Data | None = None) -> list[Problem]:
        """Return what `validate` would say after the paste, and what an export must not do although it is valid."""
        added = self.settings | {key: self.settings.get(key, {}) | new for key, new in (more or {}).items()}
        values = {name: str(self.secrets.values[name]) for name in self.new_secrets()}
        declaration, problems = parse(self._pasted(added))
        if declaration and not problems:
            desired, problems = desired_state(declaration, self.host.local)
            self.compiled = desired.config
            for name in {*self.compiled.secret_names} - {*self.declared.secret_names, *values}:
                problems.append(Problem(("text",), f"names {name}, which would hand that secret to the agent."))
            for name in values.keys() - {*self.compiled.secret_names}:
                problems.append(Problem((name,), "would be used by root, and not by the agent."))
        problems += leaks.in_the_open(added, values, problems)
        problems += [Problem((name,), f"{why}.") for name in values if (why := envfile.why_unfit(name, values[name]))]
        for name in (name for name in values if TEMPLATE.search(values[name])):
            problems.append(Problem((name,), "has a value that Ansible would run as a template, once in the vault."))
        for name in tree.section(added, "hermes_cron").keys() & tree.section(self.host.settings, "hermes_cron"):
            problems.append(Problem(("hermes_cron", name, "name"), "the inventory has a job of that name already."))
        text = json.dumps(added, ensure_ascii=False)
        keys = {str(step) for key, _ in (*tree.leaves(added), *tree.strings(added)) for step in key}
        forms = redact.to_look_for(self.secrets.all())
        if any(form in text for form in forms) or any(map(self.secrets.are_in, keys)):
            problems.append(Problem(("text",), "holds a secret where no name can stand for it."))
        if re.search(r"[\ud800-\udfff]", text):
            problems.append(Problem(("text",), "is not UTF-8."))
        return problems

    def _pasted(self, added: Data) -> Data:
        added = added | {"hermes_secrets": dict.fromkeys(self.new_secrets())}
        return self.host.settings | {
            name: tree.merged(tree.section(self.host.settings, name), new) if isinstance(new, dict) else new
            for name, new in added.items()
        }

    def _attempt(self, what: str, step: Callable[[], None], *, is_final: bool = True) -> bool:
        """Take a step, and take it back if the inventory would refuse the result."""
        before = dict(self.settings), [*self.own_secrets], [*self.dropped]
        try:
            step()
            self._require_valid()
        except (Unfit, BadInput) as why:
            self.settings, self.own_secrets, self.dropped = before
            self.left_out += [f"{what}: {why}"] if is_final else []
            return False
        return True

    def _require_valid(self) -> None:
        if refused := errors(self.problems()):
            raise Unfit(f"the inventory would refuse it. {refused[0].in_one_line()}")

    def _add(self, key: tree.KeyPath, value: Any) -> None:
        self.settings = tree.merged(self.settings, tree.nested(key, value))

    def _take_variable(self, name: str, value: str, *, is_secret: bool) -> None:
        if name in self.taken:
            raise Unfit("the inventory sets it, and `hermes-host up` removes the agent's.")
        if variables.only_gives_more(name) or access_variables.opens(name, value):
            raise Unfit(f"it widens access. A platform and its users belong in hermes_chat. {_ELSE}")
        if is_secret and value.strip():
            self.own_secrets.append(name)
        else:
            self._add(("hermes_env", name), value)

    def _take_setting(self, key: tree.KeyPath, value: Any, is_changed: bool) -> None:
        if key[0] == "mcp_servers" and key[1:]:
            self._take_server(key[1], value)
            return
        self._refuse_new_access(key)
        written = tree.get(self.host.settings, place := ("hermes_config", *key))
        if written is not tree.MISSING and not is_changed:
            raise Unfit("the inventory sets it by now. Run: hermes-host up")
        if any(self.host.variables.template(each) for each, _ in tree.strings(written, place)):
            raise Unfit("it was changed on the host, and the inventory has a template for it. Change it by hand.")
        if key == prompt.HINT_KEY:  # the lines about the host follow the owner's part
            value = prompt.split_hint(self.old.config)[0]
            if value == prompt.split_hint(self.declared.home)[0]:
                raise Unfit("its lines about the host are generated, and `hermes-host up` puts them back.")
        self._add(place, value := self.secrets.replaced(value, tuple(map(str, key))))
        self._require_valid()
        compiled = (
            prompt.split_hint(self.compiled.home)[0] if key == prompt.HINT_KEY else tree.get(self.compiled.home, key)
        )
        if not yamledit.same(compiled, value) and (compiled, value) != ("off", False):
            raise Unfit("another setting of the inventory decides it, and `hermes-host up` puts that back.")
        if is_changed:
            self.changed.append(f"{tree.dotted(key)} was changed on the host, and replaces the declared value.")

    def _refuse_new_access(self, key: tree.KeyPath) -> None:
        if key[:2] == ("plugins", "enabled"):
            raise Unfit(f"a plugin widens access, as it is code. Declare each in hermes_plugins. {_ELSE}")
        declared = Home(self.declared.home, dict.fromkeys(self.declared.secret_names, "1") | self.declared.env)
        for name in {*PLATFORMS, *access_variables.SWITCHES} - {*declared_in(self.declared.managed)}:
            is_its_key = any(key[: len(block)] == block for block in tree.platform_blocks(name))
            if is_its_key and not rights.is_served(declared, name):
                raise Unfit(f"{name} is not declared, and a platform widens access. Add it to hermes_chat. {_ELSE}")

    def _take_server(self, name: str, entry: Any) -> None:
        if name in tree.section(self.declared.home, "mcp_servers"):
            raise Unfit("the inventory has this server in another form, which `hermes-host up` puts in its place.")
        if name not in rights.servers(self.old) or not (entry.get("command") or entry.get("url")):
            raise Unfit(f"hermes_mcp_servers has no server that is off, or without command and url. {_ELSE}")
        kept = servers.declarable(entry)
        lost = [key for key, value in entry.items() if value and key not in (*kept, "enabled")]
        if limits := [key for key in lost if key not in servers.HARMLESS_KEYS]:
            raise Unfit(f"no setting stands for its {', '.join(limits)}. That may be a limit. {_ELSE}")
        self.dropped += [f"the MCP server {name} loses its {', '.join(lost)}, which limits nothing."] if lost else []
        self._add(("hermes_mcp_servers", name), self.secrets.replaced(kept, ("mcp_servers", name)))

    def _take_the_chain(self) -> None:
        declared, self.config = self.host.settings["hermes_models"], self.old.config
        entries = models.chain_of(self)
        for entry, other in product(entries, declared):
            # The host has no prices, and has a named endpoint apart from its chain.
            if entry["provider"] == other["provider"] and entry.get("base_url") in (None, other.get("base_url")):
                keys = (*chain.ROUTE_KEYS, "price") if entry["model"] == other["model"] else chain.ROUTE_KEYS
                entry |= {key: other[key] for key in keys if key in other and key not in entry}
        self.settings["hermes_models"] = entries

    def _take_jobs(self) -> None:
        self.server_names = {name: name for name in self.setting("hermes_mcp_servers") or ()}
        with tempfile.TemporaryDirectory() as folder:
            self.path = Path(folder, "config.yaml")
            files.write(Path(folder, "cron/jobs.json"), json.dumps(self.found["jobs"]))
            for name, content in self.found["scripts"].items():
                if (path := Path(folder, "scripts", name)).resolve().is_relative_to(Path(folder).resolve() / "scripts"):
                    files.write(path, content.encode("latin-1"))
            jobs.take(self)
        advice = "It stays the agent's. Write it in hermes_cron by hand, with any secret in hermes_secrets."
        self.left_out += [f"{why.rstrip('.')}. {advice}" for why in self.for_move_in]
