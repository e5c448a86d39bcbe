"""One answer in each wire format, both whole and as a stream. Only chat completions can carry a tool call."""

from typing import Any

Data = dict[str, Any]
Answer = tuple[Data, list[Any]]


def _chat_completions(model: str, text: str, call: Data | None) -> Answer:
    message: Data = {"role": "assistant", "content": text}
    if call:
        function = {"name": call["name"], "arguments": call["arguments"]}
        message["tool_calls"] = [{"index": 0, "id": call["id"], "type": "function", "function": function}]
    ending = {"finish_reason": "tool_calls" if call else "stop"}
    usage = {"usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}}

    def packet(kind: str, choice: Data) -> Data:
        return {"id": "scripted", "object": kind, "created": 0, "model": model, "choices": [{"index": 0, **choice}]}

    return packet("chat.completion", {"message": message, **ending}) | usage, [
        packet("chat.completion.chunk", {"delta": message}),
        packet("chat.completion.chunk", {"delta": {}, **ending}) | usage,
        "[DONE]",
    ]


def _responses(model: str, text: str, call: Data | None) -> Answer:
    content = [{"type": "output_text", "text": text, "annotations": []}]
    item = {"id": "msg_scripted", "type": "message", "role": "assistant", "status": "completed", "content": content}
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    whole = {
        "id": "scripted",
        "object": "response",
        "model": model,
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


def _messages(model: str, text: str, call: Data | None) -> Answer:
    usage = {"input_tokens": 1, "output_tokens": 1}
    opening = {"id": "scripted", "type": "message", "role": "assistant", "model": model, "content": [], "usage": usage}
    return opening | {"content": [{"type": "text", "text": text}], "stop_reason": "end_turn"}, [
        {"type": "message_start", "message": opening},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]


FORMATS = {"/chat/completions": _chat_completions, "/responses": _responses, "/messages": _messages}
