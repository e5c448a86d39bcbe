"""As much of Telegram's Bot API as Hermes uses."""

import itertools
import re
import threading
import time
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .server import Request

Data = dict[str, Any]


class Telegram:
    def __init__(self) -> None:
        self._ids = itertools.count(int(time.time()))  # Hermes remembers old ids across our restarts
        self._updates: list[Data] = []
        self._confirmed: list[Data] = []
        self._sent: list[Data] = []
        self._news = threading.Condition()
        self._faults: dict[str, int] = {}

    def script(self, **by_method: int) -> None:
        """Replace the statuses with which calls fail. `any` is for every method, and 0 drops the connection."""
        self._faults = by_method

    def say(self, text: str, user: int, chat: int | None = None) -> int:
        """Send a message as a user, and return the position in `sent` from which replies will stand."""
        message = self._message(chat or user, text) | {"from": {"id": user, "is_bot": False, "first_name": "User"}}
        if text.startswith("/"):
            message["entities"] = [{"type": "bot_command", "offset": 0, "length": len(text.split()[0])}]
        with self._news:
            self._updates.append({"update_id": next(self._ids), "message": message})
            self._news.notify_all()
            return len(self._sent)

    def lose_confirmations(self) -> None:
        """Send the confirmed updates again, as if no confirmation had arrived."""
        with self._news:
            self._updates, self._confirmed = [*self._confirmed, *self._updates], []
            self._news.notify_all()

    def pending(self) -> int:
        return len(self._updates)

    def sent(self, since: int = 0) -> list[Data]:
        return self._sent[since:]

    def handle(self, request: "Request", body: Data) -> None:
        token, _, method = request.path.removeprefix("/bot").partition("/")
        status = 401 if "rejected" in token else self._faults.get(method, self._faults.get("any"))
        if status is not None:
            if status:
                request.send_json({"ok": False, "error_code": status, "description": HTTPStatus(status).phrase}, status)
        else:
            request.send_json({"ok": True, "result": self._result(method, body)})

    def _result(self, method: str, body: Data) -> Any:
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
                    self._confirmed.append(self._updates.pop(0))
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
