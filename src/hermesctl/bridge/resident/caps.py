"""The caps on the tool calls of a cron job."""

import re
import threading
from collections import Counter
from typing import Any

from hermesctl.base.files import Data
from hermesctl.bridge import api
from hermesctl.contract.desired import Cron
from hermesctl.hermes.declared import Declared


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
            name = (api.get_job(job[1]) or {}).get("name")
            declared = Declared().required(Cron).jobs.get(str(name))
            run = declared.caps if declared else {}, Counter()
        self._runs |= dict.fromkeys(filter(None, ids), run)
        return run
