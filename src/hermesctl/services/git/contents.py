"""The texts that a file holds, as an editor or an archiver may have saved them."""

import bz2
import codecs
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from io import BytesIO

from hermesctl.base import log

MAX_UNPACKED = 50_000_000
_DEPTH = 3  # of archives within archives
_DAMAGED = (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


class TooLargeError(Exception):
    pass


def decoded(content: bytes) -> Iterator[bytes]:
    """Yield the content as it is, then each file that is packed in it, with wide characters also read as UTF-8."""
    room = MAX_UNPACKED
    for each in _with_members(content, _DEPTH):
        if (room := room - len(each)) < 0:
            raise TooLargeError
        yield each.removeprefix(codecs.BOM_UTF8)
        if each.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            yield each.decode("utf-16", errors="replace").encode()
        if b"\0" in each:  # UTF-16 without its mark, or UTF-32
            yield each.replace(b"\0", b"")


def _with_members(content: bytes, depth: int) -> Iterator[bytes]:
    yield content
    for member in _members(content) if depth else ():
        yield from _with_members(member, depth - 1)


def _members(content: bytes) -> Iterator[bytes]:
    """Yield the files in an archive. A tar file needs no unpacking, as it holds its files as they are."""
    for magic, module in ((b"\x1f\x8b", gzip), (b"BZh", bz2), (b"\xfd7zXZ", lzma)):
        if content.startswith(magic):
            with log.ignoring(*_DAMAGED), module.open(BytesIO(content)) as stream:
                yield stream.read(MAX_UNPACKED)
    if content.startswith(b"PK\3\4"):
        with log.ignoring(*_DAMAGED), zipfile.ZipFile(BytesIO(content)) as archive:
            for entry in archive.infolist():
                with log.ignoring(*_DAMAGED), archive.open(entry) as member:
                    yield member.read(MAX_UNPACKED)
