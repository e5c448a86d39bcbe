"""Running one turn, and noting what Hermes made of it. The provider's last reply is kept only to explain a failure."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib import import_module
from typing import Any, NoReturn

from hermesctl.base import fingerprints
from hermesctl.base.files import Data
from hermesctl.bridge import api
from hermesctl.bridge.serve import describe

PATIENCE = 5  # a model that keeps reasoning gets this many times the timeout

_PROMPT = "Reply with the word pong."
_NOT_RUN = "This is a connection test, so the tool was not run. Answer in text."
_ENOUGH_TEXT = 200
_KEPT_BYTES = 64_000
_MOST_CHEAP_CALLS = 3
# Of the reasons for which Hermes ends a turn. With the others, the text is its own apology.
_ANSWERED = ("text_response", "partial_stream_recovery", "fallback_prior_turn_content")


class Turn:
    def __init__(self, finish: Callable[[Data], NoReturn], timeout: float, *, is_full: bool) -> None:
        self._finish, self._timeout, self._is_full = finish, timeout, is_full
        self._started = self._last_word = time.monotonic()
        self._agent: Any = None
        self._requests: list[bytes] = []
        self._failure: Data = {}  # Hermes' account of the last call, if it failed
        self._reply: Data = {}
        self._sent: list[list[str]] = []  # for each call, the fingerprints of whatever may be its key
        self._body, self._text, self._has_called_a_tool = b"", "", False
        self._ending = threading.Lock()
        threading.Thread(target=self._watch_the_time, daemon=True).start()

    def run(self, agent: Any) -> NoReturn:
        self._agent = agent
        self._watch_the_calls()
        agent._execute_tool_calls = self._instead_of_tools
        plugin = api.PluginContext(api.PluginManifest(name="hermes_host_probe"), api.get_plugin_manager())
        plugin.register_hook("api_request_error", self._note_a_failure)
        agent.stream_delta_callback, agent.reasoning_callback = self._hear_text, self._hear_a_word
        result = agent.run_conversation(_PROMPT)
        text, ending = str(result.get("final_response") or ""), result.get("turn_exit_reason", _ANSWERED[0])
        if result.get("completed") and not result.get("failed") and text.strip() and ending.startswith(_ANSWERED):
            self.end(answered=True)
        self.end(gave_up="the answer is empty" if ending.startswith("empty") else str(result.get("error") or text))

    def end(self, **outcome: Any) -> NoReturn:
        self._ending.acquire()  # the first thread to get here has the last word
        reply = self._reply | {"body": self._body.decode(errors="replace")} if self._reply else {}
        window = getattr(getattr(self._agent, "context_compressor", None), "context_length", None)
        is_small = window and window < api.MINIMUM_CONTEXT_LENGTH
        facts = {
            "seconds": time.monotonic() - self._started,
            "tokens": getattr(self._agent, "session_total_tokens", 0) or None,
            "small_window": window if is_small else None,
            "sent": self._sent,
        }
        self._finish(facts | self._failure | reply | outcome)

    def _watch_the_time(self) -> None:
        latest = self._started + PATIENCE * self._timeout
        while (now := time.monotonic()) < min(self._last_word + self._timeout, latest):
            if len(self._text) >= _ENOUGH_TEXT and now > self._started + self._timeout:
                self.end(answered=True)  # at length
            time.sleep(0.1)
        self.end(timeout=True)

    def _hear_a_word(self, word: str | None) -> None:
        if word:
            self._last_word = time.monotonic()

    def _hear_text(self, text: str | None) -> None:
        self._hear_a_word(text)
        self._text += (text or "").strip()
        if len(self._text) >= _ENOUGH_TEXT and not self._is_full:
            self.end(answered=True)

    def _instead_of_tools(self, message: Any, messages: list[Data], *_: Any, **__: Any) -> None:
        """Answer in the place of each tool. Some providers take a tool, and then refuse its result."""
        if self._has_called_a_tool or not self._is_full:
            self.end(answered=True)
        self._has_called_a_tool = True
        messages += [
            {"role": "tool", "name": call.function.name, "tool_call_id": call.id, "content": _NOT_RUN}
            for call in message.tool_calls
        ]

    def _note_a_failure(self, *, error: Data, status_code: Any = None, reason: str = "", **_: Any) -> None:
        self._failure = {"error": self._failure.get("error") or error["message"], "reason": reason}
        # After a 400 Hermes may mend its request. Any other retry begins with a wait.
        if not self._is_full and status_code != 400:
            self.end()
        with suppress(ValueError):
            if float(self._reply.get("retry_after") or 0) > self._timeout:
                self.end()

    def _watch_the_calls(self) -> None:
        client = import_module("httpx").Client
        send = client.send

        def send_and_keep(sender: Any, request: Any, **options: Any) -> Any:
            if _PROMPT.encode() not in (content := request.read()):
                return send(sender, request, **options)
            if not self._is_full and (content in self._requests or len(self._requests) == _MOST_CHEAP_CALLS):
                self.end(gave_up="the answer is empty or cut short")
            self._requests.append(content)
            values = (*request.headers.values(), *request.url.params.values())
            self._sent.append([fingerprints.of(each.removeprefix("Bearer ")) for each in values])
            self._failure, self._reply, self._body, self._text = {}, {}, b"", ""
            try:
                response = send(sender, request, **options)
            except Exception as error:
                self._failure = {"error": f"{request.url.netloc.decode()}{request.url.path}: {describe(error)}"}
                raise
            self._keep(response)
            return response

        client.send = send_and_keep

    def _keep(self, response: Any) -> None:
        """Keep the end of a reply, where a stream has its error, without reading ahead of Hermes."""
        self._reply = {"status": response.status_code, "retry_after": response.headers.get("retry-after")}
        if response.is_stream_consumed:
            self._body = response.content[-_KEPT_BYTES:]
            return
        read = response.iter_bytes

        def read_and_keep(*given: Any, **options: Any) -> Iterator[bytes]:
            self._body = b""
            for piece in read(*given, **options):
                self._body = (self._body + piece)[-_KEPT_BYTES:]
                yield piece

        response.iter_bytes = read_and_keep
