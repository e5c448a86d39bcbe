"""The skills: each declared one loads from where it was declared, and nothing in the home hides it."""

import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from hermesctl.audit.effective.facet import Difference, Facet
from hermesctl.base.files import Data
from hermesctl.contract import layout
from hermesctl.contract.findings import Finding, finding, some

if TYPE_CHECKING:
    from hermesctl.audit.context import AuditContext


class _Skills(Facet):
    name, finding_id = "skills", "effect.skill"

    def request(self, context: "AuditContext", *, is_baseline: bool) -> Data:
        folders = context.declared.skill_folders if context.declared and not is_baseline else {}
        return {"folders": folders} if folders else {}

    def spelled_out(self, context: "AuditContext") -> Data:
        """Return each declared skill in its folder. To turn one off on some platforms is a choice of the inventory."""
        baseline, found = context.rehearsed(self.baseline_part), {}
        for name in _declared(context):
            choices = {key: value for key, value in baseline.get(name, {}).items() if key == "disabled_on"}
            found[name] = {"folder": str((layout.SKILLS / name).resolve())} | choices
        return found

    def title(self, item: str) -> str:
        return f"The skill {item}"

    def words(self, value: Any) -> str:
        if not value:
            return "none, as Hermes does not find it"
        if value.get("is_disabled"):
            return "none, as skills.disabled names it"
        said = [value.get("folder") or f"none ({value['problem']})"]
        said += [f"as the name is claimed by {' and '.join(value['rivals'])}"] if value.get("rivals") else []
        said += [f"turned off on {', '.join(value['disabled_on'])}"] if value.get("disabled_on") else []
        said += [f"but the bundle {value['bundle']} takes its place in commands and jobs"] if "bundle" in value else []
        said += [f"but the agent cannot use {some(value['out_of_reach'])}"] if "out_of_reach" in value else []
        said += [f"but its heading hides it on every platform ({value['hidden_by']})"] if "hidden_by" in value else []
        return ", ".join(said)

    def judge(self, context: "AuditContext", difference: Difference) -> Iterator[Finding]:
        name, effective, declared = difference.item, difference.effective or {}, difference.declared or {}
        is_declared = name in _declared(context)
        # The others are the agent's own, or `skill.unloadable` names them.
        if not (is_declared or ("folder" in declared and "folder" in effective)):
            return
        is_meant = effective.get("is_disabled") and context.rehearsed(self.baseline_part).get(name) == effective
        fix = _fix(context, name, effective, declared)
        yield finding(self.finding_id, self.both_sides(difference), fix, about=name, warns=is_meant or not is_declared)

    def findings(self, context: "AuditContext") -> Iterator[Finding]:
        """Also name an entry that nearly turns a skill off. One that is near none may be of a removed skill."""
        yield from super().findings(context)
        listed = context.section("skills").get("disabled")
        if not (listed and isinstance(listed, list)):
            return
        skills = context.rehearsed(self.part)
        loading = {_plain(name): name for name, each in skills.items() if "folder" in each}
        for entry in map(str, listed):
            if entry not in skills and (name := loading.get(_plain(entry))):
                message = f"The skill {name} loads, though skills.disabled has {entry}. Hermes goes by the exact name."
                yield finding(self.finding_id, message, f"Write {name}.", about=entry, warns=True)


def _declared(context: "AuditContext") -> list[str]:
    return [*context.declared.skills, *context.declared.skill_folders] if context.declared else []


def _plain(name: str) -> str:
    return name.rpartition("/")[2].lower().replace("_", "-").replace(" ", "-")


def _fix(context: "AuditContext", name: str, effective: Data, declared: Data) -> str | None:
    places = [effective.get("bundle"), effective.get("folder"), *effective.get("rivals", ())]
    if rivals := [place for place in places if place and place != declared.get("folder")]:
        aside = shlex.quote(str(context.home / "replaced-skill.XXXXXX"))
        move = f'mv {shlex.join(rivals)} "$(mktemp -d {aside})"'
        return f"Give one of them another name, or move the other aside. As the agent, run: {move}"
    if effective.get("is_disabled") or effective.get("disabled_on"):
        key = "skills.disabled" if effective.get("is_disabled") else "skills.platform_disabled"
        return f"Remove {name} from {key}. If that is not in the inventory, run as the agent: hermes skills config"
    if "hidden_by" in effective or effective.get("is_for_another_host"):
        return "Give the agent what the heading of its SKILL.md asks for, or remove that condition."
    return None


FACET = _Skills()
