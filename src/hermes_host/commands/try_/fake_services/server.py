"""One HTTP server for the model and Telegram. Under /control/, the scripted side is driven and read."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl

from .model import Model
from .telegram import Telegram


class Server(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", port), Request)
        self.model, self.telegram = Model(), Telegram()


class Request(BaseHTTPRequestHandler):
    server: Server

    def do_POST(self) -> None:
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode(errors="replace")
        is_json = "json" in self.headers.get("Content-Type", "")
        body = json.loads(raw) if is_json and raw else dict(parse_qsl(raw))
        with suppress(ConnectionError):  # the caller gave up
            if self.path.startswith("/control/"):
                service, action = self.path.split("/")[2:]
                self.send_json(getattr(getattr(self.server, service), action)(**body))
            elif self.path.startswith("/bot"):
                self.server.telegram.handle(self, body)
            else:
                self.server.model.handle(self, body)

    do_GET = do_POST

    def send_json(self, body: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> None:
        self._send(json.dumps(body), status, {"Content-Type": "application/json", **(headers or {})})

    def send_events(self, events: Iterable[Any]) -> None:
        def framed(event: Any) -> str:
            if isinstance(event, str):
                return f"data: {event}\n\n"
            return (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"

        self._send("".join(map(framed, events)), 200, {"Content-Type": "text/event-stream"})

    def _send(self, text: str, status: int, headers: Mapping[str, str]) -> None:
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(len(text.encode()))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, format: str, *arguments: Any) -> None:
        """Log nothing, as paths contain the bot's token."""
