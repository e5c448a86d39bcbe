"""Tell the command that runs a playbook in its own process how each host fares."""

from typing import Any

from ansible.plugins.callback import CallbackBase

from hermes_host.commands import playbook

DOCUMENTATION = """
name: outcome
type: aggregate
short_description: Report to hermes-host
description: Private. The commands of hermes-host enable it.
author: hermes-host
"""


class CallbackModule(CallbackBase):  # type: ignore[misc]
    CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME = 2.0, "aggregate", playbook.CALLBACK
    CALLBACK_NEEDS_ENABLED = True

    def v2_runner_on_start(self, host: Any, task: Any) -> None:
        if playbook.current and task.action == playbook.APPLY:
            playbook.current.applying(host.name)

    def v2_runner_on_ok(self, result: Any) -> None:
        self._report(result, has_failed=False)

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        self._report(result, has_failed=True)

    def v2_runner_on_unreachable(self, result: Any) -> None:
        self._report(result, has_failed=True)

    def _report(self, result: Any, *, has_failed: bool) -> None:
        if playbook.current:
            playbook.current.take(result.host.name, result.task.name, result.result, has_failed=has_failed)
