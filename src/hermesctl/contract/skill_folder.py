"""Reading a skill's folder: on the workstation one beside the inventory, and on the host one from git."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path, PurePath
from typing import NamedTuple

from hermesctl.base import credentials, files, yamlfile
from hermesctl.base.errors import BadInput, Failure

MOST_BYTES, MOST_FILES = 5_000_000, 500
MAIN = "SKILL.md"
_LEFT_OUT = (".git", ".DS_Store", "._*", "__pycache__", "Thumbs.db", ".*.swp")
_SUPPORT_FOLDERS = ("references", "templates", "assets", "scripts")  # in which Hermes looks for no skill


class File(NamedTuple):
    content: bytes
    is_executable: bool = False


def read(name: str, folder: Path) -> dict[str, File]:
    """Return the files by their paths within the folder. The text of a Failure follows the skill's name."""
    if not (folder / MAIN).is_file():
        below = (path.parent for depth in (1, 2, 3) for path in folder.glob("*/" * depth + MAIN))
        known = ", ".join(sorted(str(path.relative_to(folder)) for path in below)[:20])
        raise Failure(f"has no {MAIN}. " + (f"Name a folder below it: {known}." if known else "Check the folder."))
    found, size = dict[str, File](), 0
    try:
        for count, path in enumerate(_walk(folder, folder.resolve()), 1):
            status = path.stat()
            size += status.st_size if path.is_file() else 0
            if size > MOST_BYTES or count > MOST_FILES:
                limit = f"{MOST_BYTES // 10**6} MB, or {MOST_FILES} files and folders"
                raise Failure(f"has more than {limit}. Remove what the agent does not need.")
            if not path.is_dir():
                content, within = files.read_bytes(path), str(path.relative_to(folder))
                found[within] = File(_checked(name, within, content), bool(status.st_mode & 0o100))
    except OSError as error:
        raise Failure(f"cannot be read: {error.filename} ({error.strerror}).") from None
    if MAIN not in found:  # on a file system that ignores case
        raise Failure(f"has no {MAIN}. Spell its name exactly so.")
    _check_frontmatter(name, found[MAIN].content)
    return found


def name_of(folder: Path) -> str:
    """Return the name by which Hermes knows the skill in a folder."""
    return str(_frontmatter((folder / MAIN).read_text("utf-8-sig", errors="replace")).get("name", folder.name))


def text_of(content: bytes) -> str | None:
    """Return None for a binary file."""
    try:
        return None if b"\0" in content else content.decode()
    except UnicodeDecodeError:
        return None


def _walk(folder: Path, top: Path) -> Iterator[Path]:
    """Yield each file and folder. A link that stays inside is followed, so the host gets a copy."""
    for path in sorted(folder.iterdir()):
        if any(fnmatch(path.name, pattern) for pattern in _LEFT_OUT):
            continue
        if not path.name.isprintable():
            raise Failure(f"has the file {path.name!r}, whose name is not plain text. Rename it.")
        if path.is_symlink():
            target = Path(os.path.realpath(path))
            if not (target.is_relative_to(top) and path.exists()) or folder.resolve().is_relative_to(target):
                raise Failure(f"has the link {path.name}, which leads to no file inside it. Put a copy in its place.")
        yield path
        yield from _walk(path, top) if path.is_dir() else ()


def _checked(name: str, within: str, content: bytes) -> bytes:
    """Return a file's content, without what an editor on Windows adds to a script or to SKILL.md."""
    path, text = PurePath(within), content.decode(errors="replace")
    if credentials.is_kept_in(path):
        raise Failure(f"has {within}, a file of credentials. Remove it, and put the secret in hermes_secrets.")
    if found := credentials.find(text):
        where = f"line {text.count(chr(10), 0, found[0].start) + 1} of {within}"
        raise Failure(f"has what looks like {found[0].kind} in {where}. Move it to hermes_secrets.")
    if within != MAIN and path.name in (MAIN, f"{name}.md") and path.parts[0] not in _SUPPORT_FOLDERS:
        raise Failure(f"has {within}, which Hermes takes for another skill. Move it out, or into references.")
    if content.startswith(b"version https://git-lfs."):
        raise Failure(f"has only a pointer of Git LFS in {within}. Put the file itself in its place.")
    plain = content.removeprefix(b"\xef\xbb\xbf")
    if within == MAIN or re.match(rb"#![^\n]*\r\n", plain):
        return plain.replace(b"\r\n", b"\n")
    return plain if plain.startswith(b"#!") else content


def _frontmatter(text: str) -> files.Data:
    written = found[1] if (found := re.match(r"(?s)---(.*?)\n---\s*\n", text)) else ""
    with suppress(BadInput):
        return yamlfile.parse(written, MAIN)
    return dict(re.findall(r"(?m)^[ \t]*(\w+) *: *(.*\S)", written))  # as Hermes reads what is no valid YAML


def _check_frontmatter(name: str, content: bytes) -> None:
    if not (text := text_of(content) or "").strip():
        raise Failure(f"has a {MAIN} that is empty, or is not UTF-8 text. Save its text as UTF-8.")
    fields = _frontmatter(text)
    if (own := fields.get("name", name)) != name:
        raise Failure(f"has the name {own!r} in its {MAIN}, by which Hermes knows it. Give both the same name.")
    if (platforms := fields.get("platforms")) and "linux" not in str(platforms).lower():
        raise Failure(f"is not for Linux, so Hermes would hide it. Add linux to `platforms` in its {MAIN}.")
