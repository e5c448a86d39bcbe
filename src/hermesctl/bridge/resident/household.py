"""Under the household posture, reminders and speech, kept to what the chat has.

Hermes' tools for them can run scripts and write files. So the policy lists neither, and they come with their guard from
here: a gateway that has not loaded this module lacks them.
"""

import json
from collections.abc import Callable
from typing import Any

from hermesctl.base import log, tree
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.bridge import api
from hermesctl.bridge.resident import chat_files, patches
from hermesctl.contract import postures, reminders
from hermesctl.contract.desired import Config, Cron
from hermesctl.hermes.declared import Declared

Tool = Callable[[Data], str]

# These are allowlists, so that what a later release adds is not passed on.
_OF_SPEECH = ("text", "speed", "instructions")
_OF_A_REMINDER = {"action", "job_id", "name", "prompt", "schedule", "repeat", "reason", "include_disabled"}
_ACTIONS = ("create", "list", "update", "pause", "resume", "remove")


class _Refused(Exception):
    """The model is told why, so that it can try again."""


def confine() -> None:
    """Wrap Hermes' functions in a household."""
    with log.ignoring(Exception):
        if (config := Declared().config()) and config.posture == postures.HOUSEHOLD:
            chat_files.guards |= {"cronjob": _remind, "tts": _speak}
            patches.wrap(PATCHES)


def _with_the_guarded(original: Callable[..., Any], config: Data, platform: str, *more: Any, **options: Any) -> Any:
    toolsets = original(config, platform, *more, **options)
    with log.ignoring(Exception):
        if getattr(api.ToolRegistry.dispatch, "hermes_host", False):  # it is patched, and so runs the guards
            return {*toolsets, *postures.guarded(Declared().required(Config).toolsets.get(platform, ()))}
    return toolsets


def _speak(tool: Tool, args: Data) -> str:
    """Have Hermes choose the file, and let this chat's reply attach it."""
    result = tool({key: args[key] for key in _OF_SPEECH if key in args})
    said = json.loads(result)
    chat_files.note(filter(None, said.get("file_paths") or [said.get("file_path")]))
    return result


def _remind(tool: Tool, args: Data) -> str:
    try:
        return _manage(tool, args)
    except (_Refused, Failure) as refusal:
        return json.dumps({"success": False, "error": str(refusal)})


def _manage(tool: Tool, args: Data) -> str:
    args = {key: value for key, value in args.items() if value or key == "repeat"}  # models fill in empty defaults
    action = str(args.get("action")).strip().lower()
    if action not in _ACTIONS or not api.get_session_env("HERMES_SESSION_CHAT_ID"):
        raise _Refused(f"Here a chat can only {', '.join(_ACTIONS)} reminders.")
    if others := sorted(key for key in args.keys() - _OF_A_REMINDER if (key, args[key]) != ("deliver", "origin")):
        raise _Refused(f"A reminder has no {' or '.join(others)}: it answers in this chat. Call again without.")
    own = list(filter(_is_of_this_chat, api.list_jobs(include_disabled=True)))
    if action == "list":
        listed = [job for job in json.loads(tool(args))["jobs"] if job["job_id"] in (each["id"] for each in own)]
        return json.dumps({"success": True, "count": len(listed), "jobs": listed})
    if action == "create":
        args |= {"deliver": "origin", "name": args.get("name") or str(args.get("prompt", "")).strip()[:50]}
    else:
        args["job_id"] = _id_of(str(args.get("job_id")), own)
    if str(args.get("name", "")).strip() in Declared().required(Cron).jobs:
        raise _Refused("One of the owner's jobs has that name. Choose another.")
    # With a list of its own, a reminder gains nothing when the posture changes.
    args[reminders.TOOLSETS] = reminders.toolsets(Declared().required(Config))
    if action == "resume":  # the chat may have lost tools meanwhile
        api.update_job(args["job_id"], {reminders.TOOLSETS: args[reminders.TOOLSETS]})
    return tool(args)


def _is_of_this_chat(job: Data) -> bool:
    """Return whether this is a reminder of this chat, or of the person who writes. On Discord, threads come and go."""
    origin = tree.section(job, "origin")

    def is_same(key: str, variable: str) -> bool:
        return bool(origin.get(key)) and str(origin[key]) == api.get_session_env(variable)

    is_theirs = is_same("chat_id", "HERMES_SESSION_CHAT_ID") or is_same("user_id", "HERMES_SESSION_USER_ID")
    return reminders.is_reminder(job) and is_same("platform", "HERMES_SESSION_PLATFORM") and is_theirs


def _id_of(wanted: str, jobs: list[Data]) -> str:
    found = [job["id"] for job in jobs if wanted.lower() in (job["id"], str(job.get("name")).lower())]
    if len(found) != 1:
        raise _Refused("That is not one reminder of this chat. List them, and give its job_id.")
    return str(found[0])


PATCHES: dict[str, patches.Wrapper] = {"_get_platform_tools": _with_the_guarded}
