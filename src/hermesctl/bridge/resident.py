"""What runs inside the gateway itself, and only where plugins or caps are declared."""

import os
import re
import threading
from collections import Counter
from pathlib import Path
from typing import Any

from hermesctl.base import files
from hermesctl.base.files import Data
from hermesctl.bridge.serve import internal
from hermesctl.contract import layout
from hermesctl.contract.desired import Cron
from hermesctl.hermes.declared import Declared

LOADED = layout.GATEWAY_RUNTIME / "plugins.json"


def loaded_plugins() -> Data:
    """By manifest name, those that are not Hermes' own and whose code ran in this process."""
    toolset_of = internal("registry", "tools.registry").get_toolset_for_tool
    return {
        each.manifest.name: {
            "folder": str(Path(each.module.__file__).resolve().parent),
            "toolsets": sorted({toolset_of(tool) for tool in each.tools_registered}),
        }
        for each in internal("get_plugin_manager", "hermes_cli.plugins")()._plugins.values()
        if each.manifest.source != "bundled" and each.enabled and each.module and not each.error
    }


def handle(event: str, context: Data) -> None:
    """The gateway's hook for its start."""
    files.write_record(LOADED, {"pid": os.getpid(), "plugins": loaded_plugins()}, 0o600)


def register(context: Any) -> None:
    """The plugin's entry point."""
    caps = Caps()
    context.register_hook("pre_tool_call", caps.before_call)
    context.register_hook("subagent_start", caps.before_delegate)


class Caps:
    """Counts the tool calls of each run of a cron job, and refuses those past its caps."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        # By every id that a run is known under: its session, its task, and those of its delegates.
        self._runs: dict[str, tuple[Data, Counter[str]]] = {}

    def before_delegate(self, parent_session_id: str = "", child_session_id: str = "", **_: Any) -> None:
        with self._lock:
            self._run_of(parent_session_id, child_session_id)

    def before_call(self, tool_name: str, args: Data, session_id: str = "", task_id: str = "", **_: Any) -> Data | None:
        with self._lock:
            caps, used = self._run_of(session_id, task_id)
            count = len(args["urls"]) if isinstance(args.get("urls"), list) else 1
            if tool_name in caps and used[tool_name] + count > caps[tool_name]:
                spent = f"{used[tool_name]} of {caps[tool_name]}"
                return {"action": "block", "message": f"Over the cap: this run has used {spent} {tool_name} calls."}
            used[tool_name] += count
        return None

    def _run_of(self, *ids: str) -> tuple[Data, Counter[str]]:
        run = next((self._runs[each] for each in ids if each in self._runs), None)
        if run is None:
            job = re.match(r"cron_([^_]+)_", ids[0] or "")
            if not job:
                return {}, Counter()
            name = (internal("get_job", "cron.jobs")(job[1]) or {}).get("name")
            declared = Declared().required(Cron).jobs.get(str(name))
            run = declared.caps if declared else {}, Counter()
        self._runs |= dict.fromkeys(filter(None, ids), run)
        return run
