"""`opencode` on PATH. Hermes strips provider keys from its terminal, and a delegate that hangs would hang the turn."""

import json
import os
import sys
from pathlib import Path
from typing import NoReturn

from hermesctl import agent, layout
from hermesctl.errors import Failure
from hermesctl.steps import npm


def main(arguments: list[str]) -> NoReturn:
    hosted = agent.hosted()
    tools = hosted.declared("toolchain")
    if not (declared := tools.get("opencode")):
        raise Failure("OpenCode is not declared. Set hermes_opencode, and run the playbook.")
    environment = hosted.become()
    key = hosted.variables().get(declared["key_env"])
    if not key:
        raise Failure(f"{declared['key_env']} is not set. Run the playbook.")
    environment |= {"OPENCODE_API_KEY": key, "PWD": str(Path.cwd())}
    environment |= {"OPENCODE_CONFIG_CONTENT": json.dumps(declared["config"]), "OPENCODE_DISABLE_AUTOUPDATE": "1"}

    command = [str(layout.NPM_TOOLS / "opencode" / npm.entry(tools["npm"]["opencode"])), *arguments]
    if arguments[:1] == ["run"]:
        os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
        # Without --standalone it leaves a service behind, and without --auto it waits for someone to approve.
        command[2:2] = [flag for flag in ("--standalone", "--auto") if flag not in arguments]
        command[:0] = ["/usr/bin/timeout", "--verbose", "--kill-after=10", str(declared["timeout"])]
    os.execve(command[0], command, environment)
