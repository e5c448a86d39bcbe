"""Have Hermes open a chat history, as the gateway would, and read the latest conversation in it."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from hermesctl.base.files import Data
from hermesctl.bridge import api


def answer(request: Data) -> Data:
    path = Path(request["database"])
    with closing(sqlite3.connect(path)) as plain, suppress(sqlite3.OperationalError):  # an empty one has no version
        [version] = plain.execute("SELECT max(version) FROM schema_version").fetchone()
        if (version or 0) > api.SCHEMA_VERSION:
            return {"is_newer": True}
    with closing(api.SessionDB(db_path=path)) as history:
        for session in history.list_sessions_rich(limit=3):
            history.get_messages_as_conversation(session["id"])
        return {"messages": history.message_count()}
