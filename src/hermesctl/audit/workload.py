"""What a workload declares about itself: its plugins, and its limits."""

from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase

from hermesctl.audit.context import AuditContext
from hermesctl.base import files, process
from hermesctl.base.errors import Failure
from hermesctl.bridge.resident import LOADED
from hermesctl.contract.findings import Finding, finding, some
from hermesctl.services.configuration import plugins


def loaded(subject: AuditContext) -> Iterator[Finding]:
    """The gateway's own word, as "installed" and "enabled" are no proof."""
    if subject.declared and LOADED.parent.exists() and (expected := plugins.expected(subject.declared)):
        with suppress(Failure):  # it reports a moment after it has connected
            process.wait_for(LOADED.exists, 10, "the gateway's report")
        report = files.read_record(LOADED).get("plugins", {})
        for name, folder in expected.items():
            if name not in report:
                yield finding("plugin.not-loaded", f"The gateway has not loaded {name}.")
            elif report[name]["folder"] != str(folder):
                yield finding("plugin.not-loaded", f"The gateway loaded {name} from {report[name]['folder']}.")


def exposure(subject: AuditContext) -> Iterator[Finding]:
    for name, plugin in subject.declared.plugins.items() if subject.declared else ():
        registered = subject.rehearsed("tools")["plugins"].get(name, {}).get("toolsets", [])
        for platform, found in subject.rehearsed("tools")["platforms"].items():
            leaked = set(registered) & set(found["toolsets"]) if platform not in plugin.platforms else set()
            if leaked or set(registered) - set(plugin.toolsets):
                fix = f"Declare it with toolsets: [{', '.join(registered)}]"
                yield finding("tools.mismatch", f"The tools of the plugin {name} are not kept to its platforms.", fix)


def limits(subject: AuditContext) -> Iterator[Finding]:
    if subject.declared is None:
        return
    patterns, most = subject.declared.limits.forbidden_secrets, subject.declared.limits.soul_max_chars
    names = [name for name, value in subject.agent.variables().items() if value]
    held = [name for name in names for each in patterns if fnmatchcase(name.upper(), each.upper())]
    if held:
        yield finding("secrets.forbidden", f"This host holds {some(set(held))}.")
    if most and (size := len(files.read_text(subject.home / "SOUL.md"))) > most:
        yield finding("soul.size", f"SOUL.md has {size} characters, and may have {most}.")
