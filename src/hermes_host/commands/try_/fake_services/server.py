"""One HTTP server for the model and Telegram. Under /control/, the scripted side is driven and read."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl

from . import model
from .telegram import Telegram


class Server(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", port), Request)
        self.telegram = Telegram()


class Request(BaseHTTPRequestHandler):
    server: Server

    def do_POST(self) -> None:
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode(errors="replace")
        is_json = "json" in self.headers.get("Content-Type", "")
        body = json.loads(raw) if is_json and raw else dict(parse_qsl(raw))
        with suppress(ConnectionError):  # the caller gave up
            self.route(body)

    do_GET = do_POST

    def route(self, body: model.Data) -> None:
        path = self.path.partition("?")[0]
        if path.startswith("/control/"):
            service, action = path.split("/")[2:]
            self.send_json(getattr(getattr(self.server, service), action)(**body))
        elif path.startswith("/bot"):
            self.send_json({"ok": True, "result": self.server.telegram.result(path.rpartition("/")[2], body)})
        elif path.endswith("/models"):
            self.send_models(model.NAMES)
        elif path.endswith("/chat/completions"):
            whole, events = model.answer(body)
            self.send_events(events) if body.get("stream") else self.send_json(whole)
        else:
            self.send_json({"error": {"message": "no such path"}}, 404)

    def send_models(self, names: Iterable[str]) -> None:
        self.send_json({"data": [{"id": name, "context_length": 200_000} for name in names]})

    def send_json(self, body: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> None:
        self._send(json.dumps(body), status, {"Content-Type": "application/json", **(headers or {})})

    def send_events(self, events: Iterable[Any]) -> None:
        texts = (event if isinstance(event, str) else json.dumps(event) for event in events)
        self._send("".join(f"data: {text}\n\n" for text in texts), 200, {"Content-Type": "text/event-stream"})

    def _send(self, text: str, status: int, headers: Mapping[str, str]) -> None:
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(len(text.encode()))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, format: str, *arguments: Any) -> None:
        """Log nothing, as paths contain the bot's token."""
