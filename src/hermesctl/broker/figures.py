"""What a call to a model has used, from the provider's reply in any of the wire formats."""

import json
import re
from contextlib import suppress

from hermesctl.base import tree

_KEPT = 32_000  # bytes at each end. Anthropic's figures stand at both, and all others at the last
_USAGE = re.compile(r'"usage(?:Metadata)?"\s*:\s*(?=\{)')
_BYTES_PER_TOKEN = 4
_INPUT = (
    *("prompt_tokens", "promptTokenCount"),
    *("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"),  # Anthropic's add up
)
_CACHED = (
    *("prompt_tokens_details.cached_tokens", "input_tokens_details.cached_tokens", "cache_read_input_tokens"),
    *("prompt_cache_hit_tokens", "cachedContentTokenCount"),
)
_OUTPUT = ("completion_tokens", "output_tokens", "candidatesTokenCount", "thoughtsTokenCount")


class Figures:
    def __init__(self, sent_bytes: int) -> None:
        self._sent, self._received, self._events = sent_bytes, 0, 0
        self._start = self._end = b""

    def add(self, chunk: bytes) -> None:
        self._received += len(chunk)
        self._events += chunk.count(b"data:")
        self._start += chunk[: _KEPT - len(self._start)]
        self._end = (self._end + chunk)[-_KEPT:]

    def used(self, *, is_whole: bool) -> tuple[list[int], float | None]:
        """Return the input, cached and output tokens, and the dollars if the provider names them.

        Without figures, as in a stream that was cut off, the tokens are estimated. Cutting off must not be free.
        """
        said = self._said()
        chat, gemini, *of_anthropic = (said.get(name, 0) for name in _INPUT)
        completion, output, *of_gemini = (said.get(name, 0) for name in _OUTPUT)
        taken = chat or gemini or sum(of_anthropic) or self._sent / _BYTES_PER_TOKEN
        given, guessed = completion or output or sum(of_gemini), self._events or self._received / _BYTES_PER_TOKEN
        cached = min(max(said.get(name, 0) for name in _CACHED), taken)
        return [int(taken), int(cached), int(given if said and is_whole else max(given, guessed))], said.get("cost")

    def _said(self) -> dict[str, float]:
        """Return the highest of each figure, so that one which the caller has had echoed can lower none."""
        said: dict[str, float] = {}
        for text in (each.decode(errors="replace") for each in (self._start, self._end)):
            for found in _USAGE.finditer(text):
                with suppress(ValueError, RecursionError):
                    for key, value in tree.leaves(json.JSONDecoder().raw_decode(text, found.end())[0]):
                        if type(value) in (int, float) and 0 <= value < 1e9:
                            said[".".join(key)] = max(said.get(".".join(key), 0), value)
        return said
