"""The plugins and providers that the config names."""

import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from hermesctl.audit.effective.facet import Difference, Facet
from hermesctl.base import references, tree
from hermesctl.base.files import Data
from hermesctl.contract.findings import CONVERGE, Finding, finding

if TYPE_CHECKING:
    from hermesctl.audit.context import AuditContext

# By setting, the values that name no plugin.
_BUILT_IN = {
    "plugins.enabled": (),
    "memory.provider": ("builtin", "built-in", "default", "none"),
    "context.engine": ("compressor",),
    "cron.provider": ("builtin", "in-process", "inprocess"),
}
# By state: its words, and the fix.
_STATES = {
    "active": ("active", ""),
    "absent": ("Hermes does not find it", "Install it, or correct or remove the name."),
    "unloaded": ("Hermes does not load it", "Mend the cause, or remove the name. Keep it out of plugins.disabled."),
    "unavailable": ("it says that it is not available", "Give it its key and its packages, or remove the name."),
    "keyless": ("it loads without the variables that it asks for", "Set them, or remove the name."),
    "shadowed": ("Hermes loads another of that name", "Remove or rename one of the two."),
}


def _named(config: Data, variables: dict[str, str]) -> Iterator[tuple[str, str]]:
    for setting, built_in in _BUILT_IN.items():
        value = tree.get(config, setting.split("."), None) or []
        names = (references.filled(str(each), variables) for each in (value if isinstance(value, list) else [value]))
        yield from ((setting, name) for name in names if name.strip().lower() not in ("", *built_in))


class _Plugins(Facet):
    name, finding_id = "plugins", "effect.plugin"

    def request(self, context: "AuditContext", *, is_baseline: bool) -> Data:
        return {} if is_baseline else {"named": list(_named(context.merged, context.variables))}

    def spelled_out(self, context: "AuditContext") -> Data:
        return {" ".join(each): {"state": "active"} for each in _named(context.as_declared, context.variables)}

    def title(self, item: str) -> str:
        return item.replace(" ", " names ", 1)

    def words(self, value: Any) -> str:
        if not value:
            return "nothing"
        return _STATES[value["state"]][0] + (f" ({value['reason']})" if value.get("reason") else "")

    def judge(self, context: "AuditContext", difference: Difference) -> Iterator[Finding]:
        state = difference.effective["state"] if difference.effective else None
        if state == "active":  # `undeclared.plugin` names it
            return
        if state == "unlisted":
            if not context.declared:  # or `undeclared.plugin` names it
                path, name = difference.effective["path"], shlex.quote(difference.item.partition(" ")[2])
                message = f"Hermes never loads the plugin in {path}, as plugins.enabled does not name it."
                fix = f"Run `hermes plugins enable {name}`, or else `hermes plugins disable {name}`."
                yield finding("file.unread", message, fix, about=path)
            return
        # A manifest may ask for more than its plugin needs. Without a declaration, a name may be left from long ago.
        warns = not difference.declared or state == "keyless" or (state == "absent" and not context.declared)
        fix = _STATES[state][1] if state else CONVERGE
        yield finding(self.finding_id, self.both_sides(difference), fix, about=difference.item, warns=warns)


FACET = _Plugins()
