"""A model that says which one it is and repeats what it heard, in the format of OpenAI's chat completions."""

import json
from typing import Any

Data = dict[str, Any]
Answer = tuple[Data, list[Any]]  # whole, and as the events of a stream

NAMES = ("scripted-fallback", "scripted-primary")
SIGNATURE = "This is the scripted model"


def answer(body: Data) -> Answer:
    heard = [text_of(message) for message in body["messages"] if message.get("role") == "user"]
    return completion(body["model"], echo(body["model"], heard[-1] if heard else ""))


def echo(model: str, heard: str) -> str:
    first_line = heard.partition("\n")[0]
    return f"{SIGNATURE} {model}. You said: {first_line}"


def text_of(message: Data) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else " ".join(part.get("text") or json.dumps(part) for part in content)


def completion(model: str, text: str, finish_reason: str = "stop", **more: Any) -> Answer:
    message, ending = {"role": "assistant", "content": text, **more}, {"finish_reason": finish_reason}
    usage = {"usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}}

    def packet(kind: str, choice: Data) -> Data:
        return {"id": "scripted", "object": kind, "created": 0, "model": model, "choices": [{"index": 0, **choice}]}

    return packet("chat.completion", {"message": message, **ending}) | usage, [
        packet("chat.completion.chunk", {"delta": message}),
        packet("chat.completion.chunk", {"delta": {}, **ending}) | usage,
        "[DONE]",
    ]
