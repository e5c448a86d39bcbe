"""A setting without a value takes its default, except where that would lift a limit or change the release."""

from collections.abc import Iterator

from hermes_host.declaration import pins
from hermes_host.declaration.problems import Key, Problem
from hermes_host.inventory.variables import Variables
from hermesctl.base import tree
from hermesctl.base.files import Data

_ON_OR_OFF = "would be off. Write true or false"
# What a blank would do, and what to write. `*` stands for any name.
_NEEDS_A_VALUE = {
    "hermes_version": f"would mean {pins.PYPI_RELEASE}, whatever the host runs. Write the release",
    "hermes_posture": "would mean personal. Write personal, autonomous, guests or household",
    "hermes_code_on_host": "would let the agent run code. Write true or false",
    "hermes_cron.*.toolsets": "would give the job every tool of cron. List its toolsets, or remove the line",
    "hermes_cron.*.paused": "would let the job run. Write true or false",
    "hermes_mcp_servers.*.tools.include": "would offer every tool. List the tools, or remove the line",
    "hermes_plugins.*.platforms": "would not limit the plugin. List the platforms, or remove the line",
    "hermes_chat.*.require_mention": "would have the agent answer every message. Write true or false",
    "lxc.firewall": _ON_OR_OFF,
}
# Here a typed `null` says "none", and means it.
_NEEDS_A_VALUE_OR_NULL = {
    "hermes_commit": "would mean the release of hermes_version. Write the commit, or null",
    "hermes_sandbox": "would mean no sandbox. Write docker, or null",
    "hermes_egress": "would mean the posture's default. Set private to closed or open, or remove the line",
    "hermes_spend.*": "would mean no cap. Write an amount, or remove the line",
    "hermes_chat.discord.channels": "would mean every channel. List the channels, or write []",
    "hermes_config.platform_toolsets.*": "would mean every tool. List the toolsets, or write []",
    "hermes_config.approvals.mode": "would mean the posture's mode. Write the mode, or remove the line",
    "hermes_config.terminal.backend": "would run commands on the host. Write the backend, or remove the line",
    "hermes_config.agent.max_turns": "would mean Hermes' default, which may be no limit. Write a number, or null",
    **{
        f"hermes_config.*.allowed_{places}": f"would mean all {places}. List them, or remove the line"
        for places in ("chats", "channels", "rooms")
    },
    "hermes_ssh.inbound": "would leave sshd as it is. List the keys, write off, or remove the line",
    "hermes_cron.*.model": "would mean the agent's models. Name a model, or remove the line",
    "hermes_cron.*.deliver": "would mean the home channel. Name a chat, or remove the line",
    **dict.fromkeys(("hermes_api", "hermes_dashboard", "hermes_opencode", "hermes_swamp"), _ON_OR_OFF),
}


def problems(variables: Variables, settings: Data) -> Iterator[Problem]:
    unset = [key for key, value in tree.leaves(settings) if value is None]
    for pattern, advice in (_NEEDS_A_VALUE | _NEEDS_A_VALUE_OR_NULL).items():
        for key in unset:
            if _matches(key, pattern.split(".")) and (pattern in _NEEDS_A_VALUE or _is_blank(variables, key)):
                yield Problem(key, f"has no value, which {advice}.")


def _is_blank(variables: Variables, key: Key) -> bool:
    """Return whether a value that reads as null was not typed as null."""
    typed = variables.after_the_colon(key)
    return (typed is not None and typed.lstrip()[:1] in ("", "#", ",", "}")) or bool(variables.template(key))


def _matches(key: Key, steps: list[str]) -> bool:
    return len(key) == len(steps) and all(step in ("*", name) for step, name in zip(steps, key, strict=True))
