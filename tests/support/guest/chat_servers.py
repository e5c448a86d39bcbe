#!/usr/bin/python3
"""As much of Slack, Mattermost and signal-cli as Hermes' adapters need.

A token with `rejected` in it is refused, and so is a placeholder of the broker.
"""

import itertools
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl

import websocket_server

PORT, ACCOUNT = 18170, "+15555550100"
counter, lines, sent = itertools.count(1), {}, []
has_one_account = threading.Event()  # as signal-cli with --account


def say(platform, user, text, file=None):
    """In a direct chat, whose id is made from the user's. Gives the position in `sent` from which replies stand."""
    number = next(counter)
    if platform == "slack":
        event = {"type": "message", "channel": f"D{user[1:]}", "channel_type": "im", "user": user, "text": text}
        event |= {"ts": f"{time.time():.6f}", "team": "T00000001"}
        payload = {"type": "event_callback", "team_id": "T00000001", "event": event}
        frame = {"type": "events_api", "envelope_id": str(number), "payload": payload}
    elif platform == "mattermost":
        post = {"id": f"{number:026}", "user_id": user, "channel_id": user, "message": text}
        post["file_ids"] = [file] if file else []
        frame = {"event": "posted", "data": {"post": json.dumps(post), "channel_type": "D"}}
    else:
        envelope = {"sourceNumber": user, "timestamp": int(time.time() * 1000), "dataMessage": {"message": text}}
        lines[platform].write(f"data: {json.dumps({'envelope': envelope})}\n\n".encode())
        return len(sent)
    websocket_server.send_frame(lines[platform], json.dumps(frame).encode())
    return len(sent)


def is_refused(token):
    return "rejected" in token or "brokered" in token


def slack(method, token, body):
    if is_refused(token) or "," in token or token.startswith("Bearer xapp") != (method == "apps.connections.open"):
        return {"ok": False, "error": "invalid_auth"}
    if method in ("chat.postMessage", "chat.update"):
        sent.append({"platform": "slack", "chat": body["channel"], "text": body["text"]})
    bot = {"user": "hermes", "user_id": "U99999999", "bot_id": "B99999999", "team": "Lab", "team_id": "T00000001"}
    answers = {"auth.test": bot, "apps.connections.open": {"url": f"ws://127.0.0.1:{PORT}/slack"}}
    return {"ok": True, "ts": f"{time.time():.6f}", **answers.get(method, {})}


def mattermost(path, body):
    if path == "posts":
        sent.append({"platform": "mattermost", "chat": body["channel_id"], "text": body["message"]})
    if path.startswith("files/"):
        name = path.split("/")[1]
        return {"name": name, "mime_type": "audio/wav"} if "/info" in path else Path("/srv/www", name).read_bytes()
    return {"id": "b" * 26, "username": "hermes"} if path == "users/me" else {"id": f"{next(counter):026}"}


def signal(body):
    if body["method"] == "listAccounts":
        unknown = {"error": {"code": -32601, "message": "Method not implemented"}}
        return unknown if has_one_account.is_set() else {"result": [{"number": ACCOUNT}]}
    given = body["params"]
    if given["account"] != ACCOUNT and not has_one_account.is_set():
        return {"error": {"code": -32602, "message": "Specified account does not exist"}}
    if body["method"] == "send":
        sent.append({"platform": "signal", "chat": given["recipient"][0], "text": given["message"]})
    return {"result": [] if body["method"].startswith("list") else {"timestamp": next(counter)}}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def serve(self):
        path = self.path.partition("?")[0]
        if "Sec-WebSocket-Key" in self.headers:
            websocket_server.accept(self)
            messages = websocket_server.messages(self)
            if path != "/slack" and is_refused(json.loads(next(messages))["data"]["token"]):
                return None
            lines["slack" if path == "/slack" else "mattermost"] = self.wfile
            return list(messages)
        if path == "/api/v1/events":
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
            lines["signal"], self.close_connection = self.wfile, True
            return self.rfile.read()
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        body, token = json.loads(raw) if raw.startswith("{") else dict(parse_qsl(raw)), self.headers["Authorization"]
        status, reply = 200, {}
        if path.startswith("/control/"):
            actions = {"say": say, "sent": lambda since: sent[since:], "listening": lambda: sorted(lines)}
            actions["serve_one_account"] = has_one_account.set
            reply = actions[path.rpartition("/")[2]](**body)
        elif path.startswith("/api/v4/"):
            status, reply = (401, {}) if is_refused(token) else (200, mattermost(path.removeprefix("/api/v4/"), body))
        elif path == "/api/v1/rpc":
            reply = signal(body)
        elif path != "/api/v1/check":
            reply = slack(path.removeprefix("/api/"), token or f"Bearer {body.get('token')}", body)
        content = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return self.wfile.write(content)

    do_GET = do_POST = do_PUT = serve

    def log_message(self, *_):
        pass


ThreadingHTTPServer(("127.0.0.1", PORT), Handler).serve_forever()
