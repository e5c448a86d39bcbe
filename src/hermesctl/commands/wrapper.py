"""`hermes` on PATH: always the right user, home and release."""

import os
from typing import NoReturn

from hermesctl.base.errors import Failure
from hermesctl.contract import layout
from hermesctl.hermes import agent, records, stopped

_ONE_GATEWAY = f"systemd runs the one gateway here.\nAs root, use: systemctl start|stop|restart {layout.UNIT}"
_ONE_HOME = "a profile is a second home.\nFor a second agent, add a second host to the inventory."
_PINNED = "the release is pinned.\nChange hermes_version in the inventory, and run: hermes-host up"

# Hermes' own options, which may come before its command. A test compares them with each release's parser.
VALUED = (
    *("-z", "--oneshot", "-m", "--model", "--provider", "-t", "--toolsets", "-s", "--skills"),
    *("-r", "--resume", "-c", "--continue", "--reasoning", "--usage-file", "--in"),
)
SWITCHES = (
    *("-V", "--version", "-w", "--worktree", "--yolo", "--accept-hooks", "--pass-session-id", "--no-restore-cwd"),
    *("--ignore-user-config", "--ignore-rules", "--safe-mode", "--tui", "--native", "--tui-native", "--cli", "--dev"),
)

_GATEWAY_VERBS = ("", "run", "start", "stop", "restart", "ensure", "install", "uninstall", "setup")
_REFUSED = {
    **{("gateway", verb): _ONE_GATEWAY for verb in _GATEWAY_VERBS},
    **{("profile", verb): _ONE_HOME for verb in ("create", "use", "import", "install")},
}
# What the owner may need to look around and clean up while the agent is stopped. None of it runs a turn.
_WHILE_STOPPED = ("auth", "config", "logs", "memory", "pairing", "skills", "status", "version", "--version", "--help")
_VERBS_WHILE_STOPPED = {
    "cron": ("", "list", "status", "runs", "edit", "pause", "resume", "remove", "rm"),
    "sessions": ("", "list", "export", "delete", "prune", "stats", "optimize"),
}


def main(arguments: list[str]) -> NoReturn:
    if reason := why_refused(arguments):
        raise Failure(f"Refused: {reason}")
    if stopped.since() and may_run_a_turn(arguments):
        stopped.refuse()
    if "--safe-mode" in arguments:  # it loads no plugin
        from hermesctl.hermes import spend

        if period := spend.reached():
            cap = "spend cap cannot be read" if period is spend.UNKNOWN else f"{period.name} spend cap is reached"
            raise Failure(f"Refused: the {cap}, and --safe-mode would pass it over.")
    hosted, launcher = agent.hosted(), records.installed_release().launcher
    os.execve(launcher, [launcher, *arguments], hosted.become())


def why_refused(arguments: list[str]) -> str | None:
    if {"-h", "--help"} & set(arguments):
        return None
    if any(word.partition("=")[0] in ("-p", "--profile") for word in arguments):
        return _ONE_HOME
    for command, verb in _interpretations(arguments):
        if reason := _PINNED if command in ("update", "uninstall") else _REFUSED.get((command, verb)):
            return reason
    return None


def may_run_a_turn(arguments: list[str]) -> bool:
    command, verb = (*arguments, "", "")[:2]
    return command not in _WHILE_STOPPED and verb not in _VERBS_WHILE_STOPPED.get(command, ())


def _interpretations(arguments: list[str]) -> set[tuple[str, str]]:
    """Return each possible command and verb. An option that we do not know may or may not take the next word."""
    states: set[tuple[tuple[str, ...], bool]] = {((), False)}  # the words so far, and whether a value is due
    for word in arguments:
        if word.startswith("-") and " " not in word:
            takes_one = [False] if "=" in word or word in SWITCHES else [True] if word in VALUED else [False, True]
            states = {(words, is_due) for words, _ in states for is_due in takes_one}
        else:
            states = {(words if is_due else (*words, word)[:2], False) for words, is_due in states}
    return {(*words, "", "")[:2] for words, _ in states}  # type: ignore[misc]
