"""The platforms that start, and their settings."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from hermesctl.audit.effective.facet import Difference, Facet
from hermesctl.base import files, references, tree
from hermesctl.base.files import Data
from hermesctl.contract import access_variables
from hermesctl.contract.findings import Finding, finding
from hermesctl.contract.platform_settings import OFF, ON, UNFILLED, comparable, concealed, is_hidden, is_plain, written

if TYPE_CHECKING:
    from hermesctl.audit.context import AuditContext


class _Setting(NamedTuple):
    place: str  # a dotted key, or a variable
    platform: str
    key: str
    value: Any  # with each ${NAME} filled in
    is_hidden: bool = False

    @property
    def item(self) -> str:
        return f"{self.platform}.{self.key}"


class _Platforms(Facet):
    name, finding_id = "platforms", "effect.platform"

    def request(self, context: "AuditContext", *, is_baseline: bool) -> Data:
        keys: dict[str, dict[str, bool]] = {}
        for each in () if is_baseline else (*_in(context, context.as_declared), *_in(context, context.config)):
            listed = keys.setdefault(each.platform, {})
            listed[each.key] = each.is_hidden or listed.get(each.key, False)
        return {name: listed for name, listed in keys.items() if list(listed) != ["enabled"]}

    def words(self, value: Any) -> str:
        return str(value or "none")

    def findings(self, context: "AuditContext") -> Iterator[Finding]:
        """Compare place by place, as a setting can be written in several, of which one counts."""
        effective, turned_on = context.rehearsed(self.part), context.rehearsed("gate")["platforms"]
        declared = _declared(context, effective)
        for item, value in context.rehearsed(self.baseline_part).items():
            if value and not any(each.item == item for each in declared):
                name, _, key = item.partition(".")
                declared.append(_Setting(item, name, key, value))
        for each in declared:
            found = effective.get(each.item)
            if each.key == "enabled" and each.platform not in turned_on:  # another check has one that lacks a key
                found = OFF
            if found is not None and not _is(each.value, found):
                hides = any(it.is_hidden for it in (*declared, *_in(context, context.config)) if it.item == each.item)
                wanted = concealed(each.value) if hides else comparable(each.value)
                message = self.both_sides(Difference(each.place, found, wanted))
                yield finding(self.finding_id, message, _fix(context, each, declared, found), about=each.place)


def _is(value: Any, found: str) -> bool:
    return found.lower() in (comparable(value).lower(), concealed(value))  # Hermes takes a mode in any case


def _in(context: "AuditContext", config: Data, file: str = "") -> Iterator[_Setting]:
    def fill(text: Any) -> Any:
        return references.filled(text, context.variables) if isinstance(text, str) and "${" in text else text

    for name, key, value in written(config):
        filled = tree.mapped(value, fill)
        if key[-1] == "home_channel" and isinstance(filled, dict):
            filled = filled.get("chat_id")
        if "${" not in str(filled):  # `config.unresolved` names the others
            yield _Setting(file + tree.dotted(key), name, str(key[-1]), filled, is_hidden(key[-1], value))


def _declared(context: "AuditContext", effective: Data) -> list[_Setting]:
    found = list(_in(context, context.as_declared))
    if not context.declared:  # config.yaml is meant to outrank this file
        older = _in(context, files.read_json(context.home / "gateway.json"), "gateway.json: ")
        found += [each for each in older if each.key == "enabled" and each.item not in {it.item for it in found}]
    variables = context.declared.env if context.declared else context.agent.variables()
    for name, key in (item.split(".", 1) for item in effective):
        if value := variables.get(variable := access_variables.variable(name, key)):
            found.append(_Setting(variable, name, key, value))
    # Hermes writes its blank defaults into a config, and reworks what is not plain.
    found = [each for each in found if each.value is not None and (comparable(each.value) or context.declared)]
    return [
        each for each in found if is_plain(each.value) or _rivals(each, found) or effective.get(each.item) == UNFILLED
    ]


def _rivals(setting: _Setting, others: list[_Setting]) -> list[_Setting]:
    return [each for each in others if each.item == setting.item and each.value != setting.value]


def _fix(context: "AuditContext", setting: _Setting, declared: list[_Setting], found: str) -> str | None:
    if found == UNFILLED:
        return "Write the value itself or the platform's own variable, or move to Hermes 0.21, which fills it in."
    # Such as TELEGRAM_BOT_TOKEN for `token`.
    start, end = access_variables.variable(setting.platform, ""), f"_{setting.key}".upper()
    named = (each for each in context.variables.items() if each[0].startswith(start) and each[0].endswith(end))
    of_variables = (setting._replace(place=name, value=value) for name, value in named)
    rivals = _rivals(setting, [*declared, *_in(context, context.config), *of_variables])
    if winner := next((each for each in rivals if each.value is not None and _is(each.value, found)), None):
        return f"{winner.place} outranks it. Remove one of the two."
    switches = [name for name in access_variables.SWITCHES.get(setting.platform, ()) if context.variables.get(name)]
    if setting.key == "enabled" and found == ON and switches:
        return f"Remove {' and '.join(switches)}, with which this release of Hermes starts {setting.platform} anyway."
    if not rivals and setting.key != "enabled" and not context.declared:
        return (
            "Nothing else sets it, so Hermes takes no such value, or takes none from this place. Correct or remove it."
        )
    return None


FACET = _Platforms()
