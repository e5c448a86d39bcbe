"""What runs inside Hermes' own processes: in every gateway as a hook, and as a plugin where caps are declared.

It imports all of its modules at once, as a converge may replace the file that they come from.
"""

import os
import runpy
import sys
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from hermesctl.base import files, log
from hermesctl.base.files import Data
from hermesctl.bridge import api, serve
from hermesctl.bridge.resident import (
    backlog,
    chat,
    chat_files,
    chat_pins,
    declared_models,
    household,
    output,
    patches,
    persona,
    turns,
)
from hermesctl.bridge.resident.caps import Caps
from hermesctl.contract import layout
from hermesctl.hermes import traffic

_WORKER = ["-m", "cron.scheduler"]
_OUR_WORKER = "import sys; sys.path.append({!r}); from hermesctl.bridge.resident import run_a_job; run_a_job()"


def loaded_plugins() -> dict[str, traffic.LoadedPlugin]:
    """Return, by manifest name, the plugins that are not Hermes' own and whose code ran in this process."""
    toolset_of = api.registry.get_toolset_for_tool
    return {
        each.manifest.name: traffic.LoadedPlugin(
            folder=str(Path(each.module.__file__).resolve().parent),
            toolsets=sorted({toolset_of(tool) for tool in each.tools_registered}),
        )
        for each in api.get_plugin_manager()._plugins.values()
        if each.manifest.source != "bundled" and each.enabled and each.module and not each.error
    }


def observe() -> None:
    """Patch the gateway. It calls this as it loads its hooks, which is before it connects."""
    if serve.is_answering():  # a rehearsal loads the hooks too
        return
    output.hide_secrets()
    turns.are_noted = True
    chat_files.confine()
    household.confine()
    patches.wrap(_IN_EVERY_GATEWAY | {"restart_safe_gateway_child_argv": _start_a_job})
    with patches.noting(traffic.Live) as live:
        live.pid, live.polled_at = os.getpid(), int(time.time())


def handle(event: str, context: Data) -> None:
    """Record which plugins the gateway has loaded. This is the hook for its start."""
    files.write_record(layout.PLUGIN_REPORT, asdict(traffic.PluginReport(os.getpid(), loaded_plugins())), 0o600)


def register(context: Any) -> None:
    """Enforce the caps. This is the plugin's entry point."""
    caps = Caps()
    context.register_hook("pre_tool_call", caps.before_call)
    context.register_hook("subagent_start", caps.before_delegate)
    if not serve.is_answering():  # a probe is the owner's own wish
        patches.wrap(turns.PATCHES)
        context.register_hook("pre_llm_call", patches.catch_up)


def guard() -> None:
    """Patch any process of Hermes as it lists the model providers: also `hermes` on the host, and the dashboard."""
    patches.wrap(persona.PATCHES | (declared_models.PATCHES if serve.is_answering() else turns.PATCHES))


def _only_this_home(original: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
    """Serve no other profile. From 0.21.5, Hermes would start the bots and jobs of each folder in profiles/."""
    return original(multiplex=False)


def _beat(original: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
    """Note a heartbeat in RAM. Hermes' own is on the disk, and stops when that is full."""
    with patches.noting(traffic.Live) as live:
        live.heartbeat = time.monotonic()
    return original(*arguments, **options)


def _start_a_job(original: Callable[..., Any], command: list[str], *arguments: Any, **options: Any) -> Any:
    """Have a job's process patched. Under systemd, later releases start one for each job, and it loads no hook."""
    if command[1:3] == _WORKER:
        command = [command[0], "-c", _OUR_WORKER.format(str(Path(__file__).parents[3])), *command[3:]]
    return original(command, *arguments, **options)


def _with_the_hooks(original: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
    """Register the config's hooks as a job's process takes its job. Hermes 0.21 would run the job without them."""
    with log.ignoring(Exception):
        if api.load_config().get("hooks"):
            api.GatewayStartupMixin._register_config_hooks("The hooks of a cron job could not be registered")
    return original(*arguments, **options)


def run_a_job() -> None:
    with log.ignoring(Exception):
        turns.are_noted = True
        patches.wrap(turns.PATCHES | persona.PATCHES | {"adopt_claimed_execution": _with_the_hooks})
    sys.path[0] = sys.path[0] or str(Path.cwd())  # as with -m
    runpy.run_module(_WORKER[1], run_name="__main__", alter_sys=True)


_OF_THE_PROCESS: dict[str, patches.Wrapper] = {"profiles_to_serve": _only_this_home, "write_loop_heartbeat": _beat}
_OF_CHATS = chat.PATCHES | chat_pins.PATCHES | backlog.PATCHES
_IN_EVERY_GATEWAY = turns.PATCHES | persona.PATCHES | _OF_CHATS | _OF_THE_PROCESS
PATCHES = _IN_EVERY_GATEWAY | chat_files.PATCHES | household.PATCHES
