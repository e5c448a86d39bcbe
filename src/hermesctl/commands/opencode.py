"""`opencode` on PATH. Hermes strips provider keys from its terminal, and a delegate that hangs would hang the turn."""

import json
import os
import sys
from itertools import pairwise, takewhile
from pathlib import Path
from typing import NoReturn

from hermesctl.base import process
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.contract import layout
from hermesctl.hermes import agent
from hermesctl.resources import npm
from hermesctl.services.store import builds


def main(arguments: list[str]) -> NoReturn:
    hosted = agent.hosted()
    tools = hosted.declared.toolchain()
    if not (tools and (declared := tools.opencode)):
        raise Failure("OpenCode is not declared.\nSet hermes_opencode in the inventory, and run: hermes-host up")
    environment = hosted.become()
    key = hosted.variables().get(declared.key_env)
    if not key:
        raise Failure(f"{declared.key_env} is not set.\nRun: hermes-host up")
    environment = builds.SYSTEM_CERTIFICATES | environment | {"OPENCODE_API_KEY": key, "PWD": str(Path.cwd())}
    config = _with_one_model(declared.config)
    environment |= {"OPENCODE_CONFIG_CONTENT": json.dumps(config), "OPENCODE_DISABLE_AUTOUPDATE": "1"}

    program = str(layout.NPM_TOOLS / "opencode" / npm.entry(tools.npm["opencode"]))
    command = [program, *with_our_flags(arguments, config["model"])]
    if _subcommand(arguments) == "run":
        os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
        command[:0] = ["/usr/bin/timeout", "--verbose", "--kill-after=10", str(declared.timeout)]
    elif not _given(arguments, "--standalone", "--server"):
        # Without it a service stays behind. Not every command takes it.
        usage = process.attempt([program, "--help", *arguments], env=environment).stdout
        command[1:1] = ["--standalone"] if "\n  --standalone " in usage else []
    os.execve(command[0], command, environment)


def with_our_flags(arguments: list[str], model: str) -> list[str]:
    """Add our flags. An unknown model in --model is an error, while one in the config is silently replaced."""
    name = _subcommand(arguments)
    if name not in ("run", "mini"):
        return arguments
    if {each.partition("#")[0] for each in _given(arguments, "--model", "-m")} - {model}:
        raise Failure(f"OpenCode runs only {model} here.\nLeave out --model, or change hermes_opencode.model.")
    ours = [["--model", model]] if not _given(arguments, "--model", "-m") else []
    if name == "run":  # it would wait for approvals, ask for a title, and take a repository's own default agent
        usual = (["--standalone"], ["--auto"], ["--title", "Task from Hermes"], ["--agent", "build"])
        ours += [flag for flag in usual if not _given(arguments, flag[0])]
    after = arguments.index(name) + 1
    return [*arguments[:after], *(word for flag in ours for word in flag), *arguments[after:]]


def _with_one_model(config: Data) -> Data:
    """Pin OpenCode's own tasks to the model, and forbid subagents, which get any model that their caller names."""
    alone, model = {"permission": {"subagent": "deny"}}, config["model"]
    agents = {"build": alone, "plan": alone} | {name: {"model": model} for name in ("title", "summary", "compaction")}
    return config | alone | {"small_model": model, "agent": agents}


def _subcommand(arguments: list[str]) -> str:
    words = (word for before, word in pairwise(["", *arguments]) if before != "--log-level")
    return next((word for word in words if not word.startswith("-")), "")


def _given(arguments: list[str], *flags: str) -> list[str]:
    """Return the value of each use of a flag."""
    options = list(takewhile(lambda word: word != "--", arguments))
    uses = ((word.partition("="), following) for word, following in pairwise([*options, ""]))
    return [value if is_joined else following for (flag, is_joined, value), following in uses if flag in flags]
