"""Pause the work that Hermes would take up by itself at its next start. No gateway may be running."""

from hermesctl.base.files import Data
from hermesctl.bridge import api


def answer(_: Data) -> Data:
    config, paused = api.load_gateway_config(), []
    store = api.SessionStore(config.sessions_dir, config)
    managers = {"/goal": api.GoalManager, "/loop": api.LoopManager, "/heartbeat": api.HeartbeatManager}
    for chat in store.list_sessions():
        store.clear_resume_pending(chat.session_key)
        said = [each for each in store.load_transcript(chat.session_id) if each["role"] in ("user", "assistant")]
        # With the next message, the model would get the unanswered request again. So that begins a new session.
        if said and (said[-1]["role"] == "user" or said[-1].get("tool_calls")):
            store.suspend_session(chat.session_key)
        for command, manager in managers.items():
            if manager and (work := manager(chat.session_id)).is_active():
                work.pause()
                paused.append(f"the {command} of {chat.session_key}")
    for board in (each["slug"] for each in api.list_boards()):
        if api.kanban_db_path(board).exists():
            with api.connect_closing(board=board) as tasks:
                for task in (task for status in ("running", "ready") for task in api.list_tasks(tasks, status=status)):
                    api.block_task(tasks, task.id, reason="The owner has stopped the agent.")
                    paused.append(f"the kanban task {task.id}")
    return {"paused": paused}
