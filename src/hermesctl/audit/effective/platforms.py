"""The platforms that start, and their settings."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from hermesctl.audit.effective.facet import Difference, Facet
from hermesctl.base import files, redact, tree
from hermesctl.base.files import Data
from hermesctl.contract import access_variables
from hermesctl.contract.findings import Finding, finding
from hermesctl.contract.platform_settings import OFF, ON, comparable, is_plain, written

if TYPE_CHECKING:
    from hermesctl.audit.context import AuditContext


class _Setting(NamedTuple):
    place: str  # a dotted key, or a variable
    platform: str
    key: str
    value: Any

    @property
    def item(self) -> str:
        return f"{self.platform}.{self.key}"


class _Platforms(Facet):
    name, finding_id = "platforms", "effect.platform"

    def request(self, context: "AuditContext", *, is_baseline: bool) -> Data:
        keys: dict[str, list[str]] = {}
        for each in () if is_baseline else (*_in(context.as_declared), *_in(context.config)):
            if each.key not in keys.setdefault(each.platform, []):
                keys[each.platform].append(each.key)
        return {name: listed for name, listed in keys.items() if listed != ["enabled"]}

    def words(self, value: Any) -> str:
        return str(value or "none")

    def __call__(self, context: "AuditContext") -> Iterator[Finding]:
        """Compare place by place, as a setting can be written in several, of which one counts."""
        if context.syntax_errors and not context.config:
            return
        effective, turned_on = context.rehearsed(self.part), context.rehearsed("gate")["platforms"]
        declared = _declared(context, effective)
        for item, value in context.rehearsed(self.baseline_part).items():
            if value and not any(each.item == item for each in declared):
                name, _, key = item.partition(".")
                declared.append(_Setting(item, name, key, value))
        for each in declared:
            wanted, found = comparable(each.value), effective.get(each.item)
            if each.key == "enabled" and each.platform not in turned_on:  # another check has one that lacks a key
                found = OFF
            if found is not None and found.lower() != wanted.lower():  # Hermes takes a mode in any case
                message = self.both_sides(Difference(each.place, found, wanted))
                yield finding(self.finding_id, message, _fix(context, each, declared, found), about=each.place)


def _in(config: Data, file: str = "") -> Iterator[_Setting]:
    for name, key, value in written(config):
        if not (redact.is_secret_name(key[-1]) or "${" in str(value)):
            is_a_chat = key[-1] == "home_channel" and isinstance(value, dict)
            yield _Setting(file + tree.dotted(key), name, str(key[-1]), value.get("chat_id") if is_a_chat else value)


def _declared(context: "AuditContext", effective: Data) -> list[_Setting]:
    found = list(_in(context.as_declared))
    if not context.declared:  # config.yaml is meant to outrank this file
        older = _in(files.read_json(context.home / "gateway.json"), "gateway.json: ")
        found += [each for each in older if each.key == "enabled" and each.item not in {it.item for it in found}]
    variables = context.declared.env if context.declared else context.agent.variables()
    for name, key in (item.split(".", 1) for item in effective):
        if value := variables.get(variable := access_variables.variable(name, key)):
            found.append(_Setting(variable, name, key, value))
    # Hermes writes its blank defaults into a config, and reworks what is not plain.
    found = [each for each in found if each.value is not None and (comparable(each.value) or context.declared)]
    return [each for each in found if is_plain(each.value) or _rivals(each, found)]


def _rivals(setting: _Setting, others: list[_Setting]) -> list[_Setting]:
    return [each for each in others if each.item == setting.item and each.value != setting.value]


def _fix(context: "AuditContext", setting: _Setting, declared: list[_Setting], found: str) -> str | None:
    variable = access_variables.variable(setting.platform, setting.key)
    of_the_variable = setting._replace(place=variable, value=context.variables.get(variable))
    rivals = _rivals(setting, [*declared, *_in(context.config), of_the_variable])
    if winner := next((each for each in rivals if each.value is not None and comparable(each.value) == found), None):
        return f"{winner.place} outranks it. Remove one of the two."
    switches = [name for name in access_variables.SWITCHES.get(setting.platform, ()) if context.variables.get(name)]
    if setting.key == "enabled" and found == ON and switches:
        return f"Remove {' and '.join(switches)}, with which this release of Hermes starts {setting.platform} anyway."
    return None


FACET = _Platforms()
