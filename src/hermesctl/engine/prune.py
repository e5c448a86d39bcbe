"""`up --prune`: removing what the new declaration lacks and the owner has not approved."""

import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from hermesctl import bridge
from hermesctl.audit import undeclared
from hermesctl.audit.context import AuditContext
from hermesctl.base import envfile, files, process, redact, tree, yamledit, yamlfile
from hermesctl.base.errors import Refusal
from hermesctl.base.files import Data
from hermesctl.base.run import Change, Level, Loaded, Run
from hermesctl.contract import chain, command_allowlist, guest_exposure, layout
from hermesctl.contract.desired import Config
from hermesctl.contract.exchange import Request
from hermesctl.hermes import agent, approvals, extensions, keys, pruned_copy, undo_log
from hermesctl.hermes.agent import Agent
from hermesctl.services.configuration import home
from hermesctl.services.gateway import health, unit

# Names by which a setting or a variable may hold the agent back, also where it has no bearing on guests.
_LIMITING = re.compile(
    r"(?i)allow|deny|block|disabl|ignor|requir|approv|redact|guard|safe|strict|auth|password|secret|limit|max_"
    r"|terminal|proxy|mention|_mode\b"
)
_APPROVE = "as root, accept it with: hermesctl approve NAME"


@dataclass(frozen=True)
class Plan:
    settings: list[tree.KeyPath]
    variables: list[str]
    plugins: list[Path]
    drop_ins: list[Path]

    def items(self) -> Iterator[tuple[str, bool]]:
        """Yield each thing in words, and whether it may be a restriction. No value is shown, as any may be a secret."""
        for key in self.settings:
            is_harmless = key[0] in guest_exposure.HARMLESS_SECTIONS and not _LIMITING.search(tree.dotted(key))
            yield _setting_in_words(key), not (is_harmless or key[0] == "mcp_servers")
        for name in self.variables:
            yield f"the variable {name}", guest_exposure.bears_on_access(name) or bool(_LIMITING.search(name))
        yield from ((f"the plugin or hook {path}", True) for path in self.plugins)
        yield from ((f"the drop-in {path}", True) for path in self.drop_ins)


def plan(request: Request) -> Plan | None:
    """Return what is to go, if anything is. Refuse if that would break what has to stay."""
    hosted, desired = agent.hosted(), request.config
    context = AuditContext(hosted, None, ["release"])
    drop_ins = undeclared.unapproved("unit", undeclared.drop_ins([each.loaded for each in request.resources]))
    with hosted.acting():
        config = _planned(hosted, desired)
        settings = _settings(config, desired, context.rehearsed("release")["defaults"])
        variables = undeclared.unapproved("env", context.own_variables)
        # The configuration removes these in every run. This one keeps a copy first.
        shadowing = home.shadowing_variables(files.read_text(hosted.home / ".env"), desired)
        allowed = approvals.allowed_commands(context.config, desired.home)
        has_more = shadowing or any(each not in allowed for each in command_allowlist.entries(context.config))
        places = extensions.undeclared_places(hosted)
        plugins = [path for name in _plugins(hosted, desired) for path in places[name]]
    found = Plan(settings, [name for name in variables if name not in shadowing], plugins, list(map(Path, drop_ins)))
    if reasons := list(_why_not(found, context, config, request)):
        raise Refusal("\n".join(["Refused: nothing was pruned.", *map(redact.printable, reasons)]))
    return found if has_more or any(found.items()) else None


def carry_out(found: Plan, run: Run) -> None:
    """Keep a copy, and remove. The resource gateway starts the gateway again."""
    hosted = agent.hosted()
    run.reloads.append(Loaded.SETTINGS)
    # Always a stop: the process may have loaded something since its start, of which the launcher's digest has no trace.
    if run.report(Change(f"stop the gateway, and keep a copy of what is pruned in {layout.PRUNED}", restarts=True)):
        run.note(*health.wait_for_turns(hosted))
        unit.stop()
        copy = pruned_copy.make(hosted, found.plugins, found.drop_ins)
        undo_log.update(pruned=str(copy), differs=True)
        run.note(f"What was pruned is in {copy}, which only root can read. See docs/converge.md.", is_provisional=True)
    for what, _ in found.items():
        run.change(f"prune {what}")
    if limits := ", ".join(what for what, may_restrict in found.items() if may_restrict):
        warning = f"pruning can lift a restriction, if one of these is a guard or a limit: {redact.printable(limits)}."
        run.note(f"{warning} Declare those that are to hold.", level=Level.WARNING, is_provisional=True)
    if not run.check:
        _remove(hosted, found)


def name_what_a_start_loads(desired: Config, run: Run) -> None:
    """Name the undeclared code that a restart without --prune brings into the gateway."""
    hosted = agent.hosted()
    with hosted.acting():
        servers = tree.section(_planned(hosted, desired), "mcp_servers")
        enabled = {name: entry for name, entry in servers.items() if tree.get(entry, ["enabled"], True)}
        named = [*map(_setting_in_words, _settings({"mcp_servers": enabled}, desired, {}))]
        named += [f"the plugin or hook {name}" for name in _plugins(hosted, desired)]
    if named:
        said = f"As it starts, the gateway can load what nobody declared or approved: {', '.join(named)}."
        fix = "To declare that: hermes-host export HOST. To remove it: hermes-host up --prune"
        run.note(f"{redact.printable(said)} {fix}", level=Level.NOTICE)


def _planned(hosted: Agent, desired: Config) -> Data:
    return home.planned(hosted, desired, hosted.declared.models() or None)


def _settings(config: Data, desired: Config, defaults: Data) -> list[tree.KeyPath]:
    found = undeclared.settings(config, desired.home, defaults)
    return [key for key, value in found.items() if undeclared.unapproved("config", {tree.dotted(key): value})]


def _plugins(hosted: Agent, desired: Config) -> list[str]:
    """Return the names, but for the namesake of a declared plugin, which the configuration sets aside."""
    places = extensions.undeclared_places(hosted)
    names = undeclared.unapproved("plugin", extensions.undeclared(hosted))
    return [name for name in names if name not in desired.plugins or places[name] != [hosted.home / "plugins" / name]]


def _setting_in_words(key: tree.KeyPath) -> str:
    return f"the MCP server {key[1]}" if key[0] == "mcp_servers" and key[1:] else f"the setting {tree.dotted(key)}"


def _why_not(found: Plan, context: AuditContext, config: Data, request: Request) -> Iterator[str]:
    for path in found.drop_ins:
        if path.parent.name == "service.d" or path.is_relative_to(layout.VENDOR_UNITS):
            yield f"{path} is a package's, or applies to every service. Remove it yourself; or, {_APPROVE}"
    after, desired = tree.merged(config, {}, found.settings), request.config
    routes, variables = list(keys.routes(after, context.jobs)), context.own_variables | desired.env
    known = keys.Keys(
        variables | {name: request.secrets[name] for name in desired.secret_names}, {}, {}, desired.models
    )
    asked = {"variables_of": sorted({route.provider for _, route in routes})}
    read = bridge.call(context.agent, "models", asked)["variables"] if found.variables else {}
    for use, route in routes:
        usual = [name for name in read.get(route.provider, ()) if known.declared.get(name) and "_URL" not in name]
        its_keys = list(known.for_route(route, config)) or usual
        lost = its_keys if set(its_keys) <= set(found.variables) else []
        if chain.named_endpoint(config, route.provider) and not chain.named_endpoint(after, route.provider):
            lost.append(f"the endpoint {route.provider}")
        if lost:
            yield f"{route} ({use}) needs {' and '.join(lost)}. Declare that, or choose another model; or, {_APPROVE}"


def _remove(hosted: Agent, found: Plan) -> None:
    with hosted.editing():
        if found.settings:
            text = yamlfile.read_text(hosted.config_file)
            config = tree.merged(yamlfile.parse(text, hosted.config_file), {}, found.settings)
            files.write(hosted.config_file, yamledit.rewrite(text, config, hosted.config_file))
        if found.variables:
            files.write(hosted.home / ".env", envfile.without(files.read_text(hosted.home / ".env"), found.variables))
        for path in found.plugins:
            if path.is_symlink() or not path.is_dir():
                path.unlink(missing_ok=True)
                continue
            for folder, _, _ in os.walk(path):  # rmtree would stop at one that is read-only
                Path(folder).chmod(0o700)
            shutil.rmtree(path)
    for path in found.drop_ins:
        path.unlink(missing_ok=True)
    if found.drop_ins:
        process.output(["systemctl", "daemon-reload"])
