#!/usr/bin/python3
"""As much of Discord as discord.py needs: one guild, its REST calls and the websocket."""

import itertools
import json
import re
import time
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import websocket_server
from websocket_server import send_frame

PORT, GUILD, CHANNELS = 18090, "100000000000000009", ["100000000000000002", "100000000000000003"]
counter = itertools.count(1)
sockets, sent, threads, faults = [], [], {}, {}


def user(number, bot=False):
    return {"id": number, "username": f"user{number[-2:]}", "discriminator": "0", "avatar": None, "bot": bot}


BOT = user("100000000000000099", bot=True)


def now():
    return datetime.now(UTC).isoformat()


def member():
    return {"roles": [], "joined_at": now(), "flags": 0}


def direct_channel(number):
    """A user's direct chat has the user's id here."""
    return {"id": number, "type": 1, "recipients": [user(number)]}


def message(channel, author, text):
    snowflake = (int(time.time() * 1000) - 1420070400000) << 22 | next(counter)
    empty = {name: [] for name in ("mentions", "mention_roles", "attachments", "embeds")}
    flags = dict.fromkeys(("tts", "mention_everyone", "pinned"), False)
    place = {"guild_id": GUILD, "member": member()} if channel in CHANNELS or channel in threads else {}
    head = {"id": str(snowflake), "channel_id": channel, "author": author, "content": text, "type": 0}
    return {**head, "timestamp": now(), "edited_timestamp": None, **empty, **flags, **place}


def dispatch(event, data):
    send_frame(sockets[-1], json.dumps({"op": 0, "t": event, "s": next(counter), "d": data}).encode())


def greet():
    address = f"ws://127.0.0.1:{PORT}/socket"
    ready = {"v": 10, "user": BOT, "session_id": "s", "resume_gateway_url": address}
    dispatch("READY", ready | {"guilds": [{"id": GUILD, "unavailable": True}], "application": {"id": "1", "flags": 0}})
    everyone = {"id": GUILD, "name": "@everyone", "permissions": "8", "position": 0, "colors": {"primary_color": 0}}
    channels = [
        {"id": number, "type": 0, "name": f"room{index}", "position": index, "permission_overwrites": []}
        for index, number in enumerate(CHANNELS)
    ]
    guild = {"id": GUILD, "name": "Lab", "unavailable": False, "owner_id": "1", "member_count": 1}
    contents = {"members": [member() | {"user": BOT}], "roles": [everyone], "channels": channels}
    dispatch("GUILD_CREATE", guild | contents | {"threads": list(threads.values()), "emojis": [], "stickers": []})


def open_thread(parent, number, name):
    metadata = {"archived": False, "auto_archive_duration": 1440, "archive_timestamp": now(), "locked": False}
    thread = {"id": number, "guild_id": GUILD, "parent_id": parent, "owner_id": BOT["id"], "name": name, "type": 11}
    threads[number] = thread | {"message_count": 0, "member_count": 1, "thread_metadata": metadata}
    dispatch("THREAD_CREATE", threads[number])
    return threads[number]


def respond(method, path, body):
    if path == "/control/discord/say":
        dispatch("MESSAGE_CREATE", message(body["channel"], user(body["user"]), body["text"]))
        return len(sent)
    if path == "/control/discord/sent":
        return sent[body["since"] :]
    if path == "/control/discord/script":
        return faults.update(body)
    if path.endswith("/users/@me"):
        return BOT
    if path.endswith("/applications/@me"):
        about = {"id": "1", "name": "Hermes", "description": "", "icon": None, "verify_key": "", "flags": 0}
        return about | {"bot_public": False, "bot_require_code_grant": False, "owner": BOT}
    if found := re.search(r"/channels/(\d+)/messages/(\d+)/threads$", path):
        return open_thread(found[1], found[2], body["name"])
    if found := re.search(r"/channels/(\d+)/messages(/\d+)?$", path):
        if method == "GET":
            return message(found[1], BOT, "") if found[2] else []
        text = body.get("content") or ""
        sent.append({"channel": found[1], "thread_in": threads.get(found[1], {}).get("parent_id"), "text": text})
        return message(found[1], BOT, text)
    if found := re.search(r"/channels/(\d+)$", path):
        return threads.get(found[1]) or direct_channel(found[1])
    return [] if path.endswith("/commands") else {}


def _is_refused(token):
    return re.search("rejected|brokered", token)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def serve(self):
        if "Sec-WebSocket-Key" in self.headers:
            return self.websocket()
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if (token := self.headers.get("Authorization")) and (_is_refused(token) or faults.get("is_revoked")):
            status, reply = 401, {"code": 0, "message": "401: Unauthorized"}
        else:
            status, reply = 200, respond(self.command, self.path.partition("?")[0], json.loads(raw or "{}"))
        content = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve

    def websocket(self):
        websocket_server.accept(self)
        send_frame(self.wfile, b'{"op": 10, "d": {"heartbeat_interval": 5000}}')
        for payload in websocket_server.messages(self):
            operation = (packet := json.loads(payload))["op"]
            if operation == 1:
                send_frame(self.wfile, b'{"op": 11}')
            elif operation == 2 and _is_refused(packet["d"]["token"]):
                send_frame(self.wfile, (4004).to_bytes(2), opcode=8)
            elif operation == 2:
                sockets.append(self.wfile)
                greet()


ThreadingHTTPServer(("127.0.0.1", PORT), Handler).serve_forever()
