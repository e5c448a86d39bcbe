"""`hermes` on PATH: always the right user, home and release."""

import os
from typing import NoReturn

from hermesctl import agent, layout, records
from hermesctl.errors import Failure

_ONE_GATEWAY = f"systemd runs the one gateway here. As root, use: systemctl start|stop|restart {layout.UNIT}"
_ONE_HOME = "a profile is a second home. For a second agent, add a second host to the inventory."
_PINNED = "the release is pinned. Change hermes_version in the inventory, and run the playbook."

_GATEWAY_VERBS = ("", "run", "start", "stop", "restart", "install", "uninstall", "setup")
_REFUSED = {
    **{("gateway", verb): _ONE_GATEWAY for verb in _GATEWAY_VERBS},
    **{("profile", verb): _ONE_HOME for verb in ("create", "use", "import", "install")},
}


def main(arguments: list[str]) -> NoReturn:
    if reason := why_refused(arguments):
        raise Failure(f"Refused: {reason}")
    hosted, launcher = agent.hosted(), records.release()["launcher"]
    os.execve(launcher, [launcher, *arguments], hosted.become())


def why_refused(arguments: list[str]) -> str | None:
    if {"-h", "--help"} & set(arguments):
        return None
    if any(word.partition("=")[0] in ("-p", "--profile") for word in arguments):
        return _ONE_HOME
    if "-z" in arguments:  # the words that follow are a prompt
        return None
    command, verb, *_ = [*(word for word in arguments if not word.startswith("-")), "", ""]
    return _PINNED if command in ("update", "uninstall") else _REFUSED.get((command, verb))
