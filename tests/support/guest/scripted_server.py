#!/usr/bin/python3
"""The fake services of `try`, with what tests need: faults, tool calls, more wire formats and a record of the calls.

A line `CALL TOOL {json}` in a message makes the model call that tool, and then repeat the result.
"""

import json
import re
import time
import uuid
from http import HTTPStatus

from hermes_host.commands.try_.fake_services import PORT, model, server, telegram


class Server(server.Server):
    def __init__(self, port):
        super().__init__(port)
        self.RequestHandlerClass, self.model, self.telegram = Request, Model(), Telegram()


class Request(server.Request):
    def route(self, body):
        if self.path.startswith("/control/"):
            super().route(body)
        elif self.path.startswith("/bot"):
            self.server.telegram.handle(self, body)
        else:
            self.server.model.handle(self, body)

    def send_events(self, events):
        """Also name each event that has a type, as the other wire formats do."""

        def framed(event):
            if isinstance(event, str):
                return f"data: {event}\n\n"
            return (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"

        self._send("".join(map(framed, events)), 200, {"Content-Type": "text/event-stream"})


class Telegram(telegram.Telegram):
    def __init__(self):
        super().__init__()
        self._confirmed, self._faults = [], {}

    def script(self, **by_method):
        """Replace the statuses with which calls fail. `any` is for every method, and 0 drops the connection."""
        self._faults = by_method

    def lose_confirmations(self):
        """Send the confirmed updates again, as if no confirmation had arrived."""
        with self._news:
            self._updates, self._confirmed = [*self._confirmed, *self._updates], []
            self._news.notify_all()

    def handle(self, request, body):
        token, _, method = request.path.removeprefix("/bot").partition("/")
        status = 401 if re.search("rejected|brokered", token) else self._faults.get(method, self._faults.get("any"))
        if status is None:
            request.send_json({"ok": True, "result": self.result(method, body)})
        elif status:
            request.send_json({"ok": False, "error_code": status, "description": HTTPStatus(status).phrase}, status)

    def result(self, method, body):
        with self._news:
            if method == "getUpdates":
                self._confirmed += [each for each in self._updates if each["update_id"] < int(body.get("offset", 0))]
            return super().result(method, body)


class Model:
    def __init__(self):
        self._scripts, self._calls = {}, []

    def script(self, **by_model):
        """Replace how models misbehave: `delay`, `drop`, `text`, `events`, or `status` with `body` and `headers`."""
        self._scripts = by_model

    def calls(self, since=0):
        return self._calls[since:]

    def handle(self, request, body):
        path = request.path.partition("?")[0]
        if path.endswith("/models"):
            return request.send_models(sorted({*model.NAMES, *self._scripts}))
        encode = next((encode for ending, encode in FORMATS.items() if path.endswith(ending)), None)
        if encode is None:
            return request.send_json({"error": {"message": "no such path"}}, 404)

        name, headers = body["model"], {key.lower(): value for key, value in request.headers.items()}
        key = headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer ")
        tools = [tool.get("function", tool).get("name") for tool in body.get("tools") or ()]
        heard, results = _last_turn(body.get("messages") or body["input"])
        call = {"path": path, "model": name, "key": key, "headers": headers, "tools": tools, "heard": heard}
        call["results"] = results
        first = (body.get("messages") or [{}])[0]
        call["earlier"] = [each["content"] for each in body.get("messages", ())[:-1] if each.get("role") == "user"]
        self._calls.append(call | {"told": first["content"] if first.get("role") == "system" else ""})

        script = self._scripts.get(name, {})
        time.sleep(script.get("delay", 0))
        if script.get("drop"):
            return None
        if "status" in script:
            return request.send_json(script["body"], script["status"], script.get("headers"))
        if "events" in script:
            return request.send_events(script["events"])

        orders = re.findall(r"CALL (\S+) (\{.*\})", heard) if tools else []
        if len(results) < len(orders):
            tool, arguments = orders[len(results)]
            order = {"id": f"call_{uuid.uuid4().hex[:12]}", "name": tool, "arguments": arguments}
            whole, events = encode(name, "", order)
        else:
            said = model.echo(name, heard)
            if results:
                said = f"{model.SIGNATURE} {name}. The tool said: {results[-1][:1500]}"
            whole, events = encode(name, script.get("text", said), None)
        return request.send_events(events) if body.get("stream") else request.send_json(whole)


def _last_turn(messages):
    """Return the user's last message, and the results of the tools that were called since."""
    heard, results = "", []
    for message in messages:
        if message.get("role") == "user":
            heard, results = model.text_of(message), []
        elif message.get("role") == "tool":
            results.append(model.text_of(message))
    return heard, results


def _chat_completions(name, text, call):
    """Return one answer, whole and as a stream. Only this format can carry a tool call."""
    if not call:
        return model.completion(name, text)
    function = {"name": call["name"], "arguments": call["arguments"]}
    calls = [{"index": 0, "id": call["id"], "type": "function", "function": function}]
    return model.completion(name, text, "tool_calls", tool_calls=calls)


def _responses(name, text, call):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    item = {"id": "msg_scripted", "type": "message", "role": "assistant", "status": "completed", "content": content}
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    whole = {
        "id": "scripted",
        "object": "response",
        "model": name,
        "status": "completed",
        "output": [item],
        "usage": usage,
    }
    return whole, [
        {"type": "response.created", "response": whole | {"status": "in_progress", "output": []}},
        {
            "type": "response.output_text.delta",
            "item_id": item["id"],
            "output_index": 0,
            "content_index": 0,
            "delta": text,
        },
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": whole},
    ]


def _messages(name, text, call):
    usage = {"input_tokens": 1, "output_tokens": 1}
    opening = {"id": "scripted", "type": "message", "role": "assistant", "model": name, "content": [], "usage": usage}
    return opening | {"content": [{"type": "text", "text": text}], "stop_reason": "end_turn"}, [
        {"type": "message_start", "message": opening},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]


FORMATS = {"/chat/completions": _chat_completions, "/responses": _responses, "/messages": _messages}

if __name__ == "__main__":
    Server(PORT).serve_forever()
