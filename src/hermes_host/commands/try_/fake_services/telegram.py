"""As much of Telegram's Bot API as Hermes uses."""

import itertools
import re
import threading
import time
from typing import Any

Data = dict[str, Any]


class Telegram:
    def __init__(self) -> None:
        self._ids = itertools.count(int(time.time()))  # Hermes remembers old ids across our restarts
        self._updates: list[Data] = []
        self._sent: list[Data] = []
        self._news = threading.Condition()

    def say(self, text: str, user: int, chat: int | None = None) -> int:
        """Send a message as a user, and return the position in `sent` from which replies will stand."""
        message = self._message(chat or user, text) | {"from": {"id": user, "is_bot": False, "first_name": "User"}}
        if text.startswith("/"):
            message["entities"] = [{"type": "bot_command", "offset": 0, "length": len(text.split()[0])}]
        with self._news:
            self._updates.append({"update_id": next(self._ids), "message": message})
            self._news.notify_all()
            return len(self._sent)

    def pending(self) -> int:
        return len(self._updates)

    def sent(self, since: int = 0) -> list[Data]:
        return self._sent[since:]

    def result(self, method: str, body: Data) -> Any:
        if method == "getMe":
            return {"id": 100000000, "is_bot": True, "first_name": "Hermes", "username": "scripted_bot"}
        if method == "getWebhookInfo":
            return {"url": "", "has_custom_certificate": False, "pending_update_count": self.pending()}
        if method in ("deleteWebhook", "setWebhook") and str(body.get("drop_pending_updates")).lower() == "true":
            with self._news:
                self._updates = []
        if method == "getUpdates":
            with self._news:
                # An update is sent again and again, until an offset beyond it confirms it.
                while self._updates and self._updates[0]["update_id"] < int(body.get("offset", 0)):
                    self._updates.pop(0)
                self._news.wait_for(lambda: self._updates, timeout=min(1, float(body.get("timeout", 0))))
                return self._updates[: int(body.get("limit", 100))]
        if method in ("sendMessage", "editMessageText"):
            text = re.sub(r"\\(.)", r"\1", body["text"]) if body.get("parse_mode") == "MarkdownV2" else body["text"]
            self._sent.append({"chat": int(body["chat_id"]), "text": text})
            return self._message(int(body["chat_id"]), text)
        return True

    def _message(self, chat: int, text: str) -> Data:
        place = {"id": chat, "type": "private" if chat > 0 else "group"}
        return {"message_id": next(self._ids), "date": int(time.time()), "chat": place, "text": text}
