"""The reference page of the commands, from their own help."""

import click

from hermes_host import cli

_INTRODUCTION = """\
# Commands

<!-- Generated from the commands' help by `scripts/reference`. -->

These run on your workstation. None needs a terminal, and each takes `--help`. Exit status 0 is success, 1 a failed
check or a refusal, and 2 bad usage or input. For the commands on a host, see
[`switch-model`](models.md#switch-at-once-on-the-host) and `hermesctl --help`.
"""


def page() -> str:
    shown = {name: command for name, command in cli.main.commands.items() if not command.hidden}
    return _INTRODUCTION + "".join(f"\n## `{name}`\n\n```\n{_help(name, shown[name])}\n```\n" for name in sorted(shown))


def _help(name: str, command: click.Command) -> str:
    context = click.Context(command, info_name=f"hermes-host {name}", terminal_width=110, help_option_names=[])
    return command.get_help(context)
