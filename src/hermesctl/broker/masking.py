"""Masking keys in a reply, also in one that comes in pieces."""

from collections.abc import Iterable

from hermesctl.base import redact


class Mask:
    """Overwrites each key with as many Xs, so that a reply's Content-Length stays true."""

    def __init__(self, keys: Iterable[str]) -> None:
        forms = {form for key in keys for form in (key, *redact.to_look_for([key]))}
        forms |= {form.replace("/", "\\/") for form in forms}  # as PHP writes JSON
        self._forms = [form.encode() for form in forms if form]
        self._held, self._held_masked = b"", b""  # the end of the stream so far: as it came, and masked

    def whole(self, content: bytes) -> bytes:
        return self._masked(content, content)

    def piece(self, chunk: bytes) -> bytes:
        """Return what can be sent on. Only an end that may begin a key waits, until the next chunk or an empty one."""
        content = self._held + chunk
        masked = self._masked(content, self._held_masked + chunk)
        cut = min((_start_of_a_key(content, form) for form in self._forms if chunk), default=len(content))
        self._held, self._held_masked = content[cut:], masked[cut:]
        return masked[:cut]

    def _masked(self, content: bytes, so_far: bytes) -> bytes:
        """Search the content as it came, so that of two keys that overlap neither hides the other."""
        masked = bytearray(so_far)
        for form in self._forms:
            at = -1
            while (at := content.find(form, at + 1)) >= 0:
                masked[at : at + len(form)] = b"X" * len(form)
        return bytes(masked)


def _start_of_a_key(content: bytes, key: bytes) -> int:
    """Return where the longest end of the content begins that is a start of the key, or else the content's length."""
    at = max(len(content) - len(key), -1)
    while (at := content.find(key[:1], at + 1)) >= 0:
        if key.startswith(content[at:]):
            return at
    return len(content)
