"""Swamp-first: the plugin, its variables and skills, in place of Hermes' own tools for commands and files."""

from hermes_host.compile.draft import SKILL_TEXTS, Draft
from hermes_host.declaration.extensions import Plugin
from hermesctl.contract import layout, postures
from hermesctl.contract.desired import Swamp

TOOLSETS = ("browser", "clarify", "memory", "session_search", "skills", "todo", "vision")

_NAME = "swamp_first_hermes"
_REPO = str(layout.HOME / "swamp")
# A cron job can run a script, and a delegate can be another program.
_OFF = ("terminal", "file", "code_execution", "computer_use", "web", "cronjob", "delegation", "discord_admin")
_REASON = "comes from hermes_swamp. Remove it."


def add(draft: Draft) -> Swamp | None:
    declaration = draft.declaration
    if (swamp := declaration.swamp) is None:
        return None
    draft.need_secret(("hermes_swamp",), "SWAMP_API_KEY")
    others = {
        f"the posture {declaration.posture}": postures.is_shared(declaration.posture),
        "hermes_opencode": declaration.opencode,
        "hermes_sandbox": declaration.sandbox,
        f"hermes_plugins.{_NAME}": declaration.plugins.get(_NAME),
    }
    for other in filter(others.get, others):
        draft.refuse(("hermes_swamp",), f"cannot go with {other}. Remove one of them.")
    draft.plugins[_NAME] = Plugin(
        repo=swamp.plugin_repo,
        commit=swamp.plugin_commit,
        folder=_NAME,
        toolsets=["swamp_first"],
        platforms=draft.places,
    )
    draft.disabled_toolsets |= dict.fromkeys(_OFF, "is off under hermes_swamp")
    draft.skills["research"] = (SKILL_TEXTS / "research.md").read_text()
    draft.skills["swamp-repository"] = (SKILL_TEXTS / "swamp-repository.md").read_text().format(repo=_REPO)
    draft.pin({"skills": {"inline_shell": False}}, _REASON)
    variables = {"SWAMP_NO_TELEMETRY": "1", "SWAMP_NO_UPDATE_CHECK": "1", "SWAMP_REPO_DIR": _REPO}
    draft.pin_variables(variables | {"SWAMP_FIRST_POLICY_MODE": swamp.policy}, _REASON)
    # Unlike the others it may be in hermes_env already, as the plugin needs it.
    if "SWAMP_FIRST_REPO_PATH" not in declaration.secrets:
        draft.env["SWAMP_FIRST_REPO_PATH"] = _REPO
    return Swamp(repo=_REPO, extensions={name.lower(): version for name, version in swamp.extensions.items()})
