"""A model that says which one it is and repeats what it heard.

A line `CALL TOOL {json}` in a message makes it call that tool, and then repeat the result.
"""

import json
import re
import time
import uuid
from typing import TYPE_CHECKING, Any

from . import wire

if TYPE_CHECKING:
    from .server import Request

Data = dict[str, Any]

SIGNATURE = "This is the scripted model"


class Model:
    def __init__(self) -> None:
        self._scripts: dict[str, Data] = {}
        self._calls: list[Data] = []

    def script(self, **by_model: Data) -> None:
        """Replace how models misbehave: `delay`, `drop`, `text`, `events`, or `status` with `body` and `headers`."""
        self._scripts = by_model

    def calls(self, since: int = 0) -> list[Data]:
        return self._calls[since:]

    def handle(self, request: "Request", body: Data) -> None:
        path = request.path.partition("?")[0]
        if path.endswith("/models"):
            models = sorted({"scripted-primary", "scripted-fallback", *self._scripts})
            return request.send_json({"data": [{"id": name, "context_length": 200_000} for name in models]})
        encode = next((encode for ending, encode in wire.FORMATS.items() if path.endswith(ending)), None)
        if encode is None:
            return request.send_json({"error": {"message": "no such path"}}, 404)

        name, headers = body["model"], {key.lower(): value for key, value in request.headers.items()}
        key = headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer ")
        tools = [tool.get("function", tool).get("name") for tool in body.get("tools") or ()]
        heard, results = _last_turn(body.get("messages") or body["input"])
        call = {"path": path, "model": name, "key": key, "headers": headers, "tools": tools, "heard": heard}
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
            said = f"The tool said: {results[-1][:1500]}" if results else "You said: " + heard.partition("\n")[0]
            whole, events = encode(name, script.get("text", f"{SIGNATURE} {name}. {said}"), None)
        return request.send_events(events) if body.get("stream") else request.send_json(whole)


def _last_turn(messages: list[Data]) -> tuple[str, list[str]]:
    """Return the user's last message, and the results of the tools that were called since."""
    heard, results = "", list[str]()
    for message in messages:
        content = message.get("content") or ""
        text = (
            content if isinstance(content, str) else " ".join(part.get("text") or json.dumps(part) for part in content)
        )
        if message.get("role") == "user":
            heard, results = text, []
        elif message.get("role") == "tool":
            results.append(text)
    return heard, results
