"""What a workload declares about itself: its plugins, and its limits."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from hermesctl.audit.context import AuditContext
from hermesctl.base import files, process, typed
from hermesctl.contract import layout
from hermesctl.contract.findings import Finding, finding, some
from hermesctl.hermes import traffic
from hermesctl.services.configuration import plugins


def loaded(context: AuditContext) -> Iterator[Finding]:
    """Ask the gateway which plugins it has loaded, as "installed" and "enabled" are no proof."""
    path = layout.PLUGIN_REPORT
    if context.declared and path.parent.exists() and (expected := plugins.expected(context.declared)):
        process.poll(path.exists, 10)  # it reports a moment after it has connected
        report = typed.load(traffic.PluginReport, files.read_record(path), str(path)).plugins
        for name, folder in expected.items():
            if name not in report:
                yield finding("plugin.not-loaded", f"The gateway has not loaded {name}.")
            elif report[name].folder != str(folder):
                yield finding("plugin.not-loaded", f"The gateway loaded {name} from {report[name].folder}.")


def exposure(context: AuditContext) -> Iterator[Finding]:
    for name, plugin in context.declared.plugins.items() if context.declared else ():
        registered = context.rehearsed("tools")["plugins"].get(name, {}).get("toolsets", [])
        for platform, found in context.rehearsed("tools")["platforms"].items():
            leaked = set(registered) & set(found["toolsets"]) if platform not in plugin.platforms else set()
            if leaked or set(registered) - set(plugin.toolsets):
                fix = f"Declare it with toolsets: [{', '.join(registered)}]"
                yield finding("tools.mismatch", f"The tools of the plugin {name} are not kept to its platforms.", fix)


def limits(context: AuditContext) -> Iterator[Finding]:
    if context.declared is None:
        return
    patterns, most = context.declared.limits.forbidden_secrets, context.declared.limits.soul_max_chars
    names = [name for name, value in context.agent.variables().items() if value]
    found = [name for name in names for each in patterns if fnmatchcase(name.upper(), each.upper())]
    if found:
        yield finding("secrets.forbidden", f"This host holds {some(set(found))}.")
    if most and (size := len(context.declared.soul or files.read_text(context.home / "SOUL.md"))) > most:
        yield finding("soul.size", f"SOUL.md has {size} characters, and may have {most}.", about="")
