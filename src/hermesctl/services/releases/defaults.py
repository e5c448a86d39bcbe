"""What a new release would change by itself. A number or a switch may be a limit, or delete data, so those are kept."""

import json
from typing import Any, NamedTuple

from hermesctl import bridge
from hermesctl.base import files, tree, yamledit, yamlfile
from hermesctl.base.files import Data
from hermesctl.base.run import Run
from hermesctl.contract.desired import Config
from hermesctl.contract.findings import some
from hermesctl.hermes import approvals
from hermesctl.hermes.agent import Agent
from hermesctl.services.configuration import home


class Difference(NamedTuple):
    key: tree.KeyPath
    old: Any
    new: Any  # tree.MISSING if the new release has no such setting

    @property
    def is_kept(self) -> bool:
        return isinstance(self.old, int | float) and self.new is not tree.MISSING


def in_effect(hosted: Agent) -> list[Data]:
    return list(bridge.call(hosted, "settings", {"migrate": False})["settings"])


def carry_over(hosted: Agent, before: list[Data], config: Config | None) -> list[str]:
    """Have the new release migrate the home, put back what is declared or kept, and return the notes."""
    declared = config.home if config else {}
    with hosted.editing():
        after = bridge.call(hosted, "settings", {"migrate": True})["settings"]
        found = [each for each in differences(before, after) if tree.get(declared, each.key) is tree.MISSING]
        kept = {each.key: each.old for each in found if each.is_kept}
        text = yamlfile.read_text(hosted.config_file)
        own = yamlfile.parse(text, hosted.config_file)
        for key, value in kept.items():
            own = tree.merged(own, tree.nested(key, value))
        files.write(hosted.config_file, yamledit.rewrite(text, own, hosted.config_file))
        if config:
            home.reconcile(hosted, config, Run(), config.models)
    approvals.add_settings(hosted, kept)
    return notes(found)


def differences(before: list[Data], after: list[Data]) -> list[Difference]:
    now, found = {tuple(each["key"]): each for each in after}, []
    for each in before:
        key, old = tuple(each["key"]), each.get("value")
        if key not in now:
            found += [Difference(key, old, tree.MISSING)] if old and isinstance(old, int | float) else []
        elif "value" in each and now[key].get("value", old) != old and key != ("_config_version",):
            found.append(Difference(key, old, now[key]["value"]))
    return found


def notes(found: list[Difference]) -> list[str]:
    def shown(value: Any) -> str:
        return "another list" if isinstance(value, list) else json.dumps(value)

    gone = [tree.dotted(each.key) for each in found if each.new is tree.MISSING]
    groups = {
        "These defaults changed, and the host keeps its values (hermes config unset KEY takes the new one)": [
            f"{tree.dotted(each.key)} {shown(each.old)} (now {shown(each.new)})" for each in found if each.is_kept
        ],
        "These defaults changed, and the host follows": [
            f"{tree.dotted(each.key)} to {shown(each.new)}"
            for each in found
            if not each.is_kept and each.new is not tree.MISSING
        ],
        "This release has no default for": [some(gone, 20)] if gone else [],
    }
    return [f"{heading}: {', '.join(items)}." for heading, items in groups.items() if items]
