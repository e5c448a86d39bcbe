"""Files in the home that look like an instruction or an extension, and that Hermes never reads.

A file is taken for one if its name resembles one that Hermes has looked for in the rehearsal. The top of the home is
listed here and not there, as it changes all the time, and no rehearsal could be reused.
"""

import os
import re
from collections.abc import Iterator
from functools import cache
from itertools import islice
from pathlib import Path

from hermesctl.audit.context import AuditContext
from hermesctl.base import log
from hermesctl.base.files import Data
from hermesctl.contract.findings import Finding, finding
from hermesctl.hermes import skill_needs

Unread = tuple[str, str]  # a path, and where it belongs

_EXTENSIONS = {
    "skill": "skills/NAME/SKILL.md",
    "plugin": "plugins/NAME/, with plugin.yaml and __init__.py",
    "hook": "hooks/NAME/, with HOOK.yaml and handler.py",
}
_MANIFESTS = ("SKILL.md", "plugin.yaml", "HOOK.yaml")
_FOLDERS = ("skills", "plugins", "hooks", "memories", "cron")
_NAME = re.compile(r"\.?([\w-]+?)(ies|y|s|)((?:\.(?:md|markdown|txt|local|ya?ml|json|toml))*)")
# What other agents call their instructions.
_INSTRUCTIONS = re.compile(r"(identity|persona(lity)?|instructions|rules|system[-_]?prompt|gemini)\.(md|txt)")
_PUT_AWAY = re.compile(r"bak|backup|\bold|_old|orig|archive|snapshot|cache|disabled|te?mp|optional|bundled|replaced")
_MOST_ENTRIES = 100


def unread_files(context: AuditContext) -> Iterator[Finding]:
    home, answer = context.home, context.rehearsed("files")
    for entry in answer["no_skills_in"]:
        message = f"skills.external_dirs names {entry}, which Hermes does not find."
        yield finding("config.unresolved", message, "Correct or remove it.")
    found = [*_astray(str(home), answer), *((path, _place_of_an_extension(home, path)) for path in answer["unread"])]
    if found:
        users = skill_needs.of_the_home(home, context.merged, context.jobs)
        said = "\n".join([str(context.merged), *(user.text for user in users)])
    for path, place in found:
        # The agent or a command may be sent to it. A word on MEMORY.md is about the real one.
        is_like_the_real_one = Path(path).name.lower() == Path(place).name.lower()
        name = f"{home.name}/{os.path.relpath(path, home)}" if is_like_the_real_one else Path(path).name
        if not re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", said):
            is_taken = os.path.lexists(place.partition(", ")[0])  # a move would replace what is there
            fix = "Add what you need of it to what is there, and remove it." if is_taken else None
            yield finding("file.unread", f"Hermes never reads {path}. Its place is {place}.", fix, about=path)


def _astray(home: str, answer: Data) -> Iterator[Unread]:
    sought, places = set(answer["sought"]), _places(home, answer)
    found: list[Unread] = []
    for entry in (*_listed(home, None), *_listed(f"{home}/memories"), *_listed(f"{home}/cron")):
        if entry.path in sought or not (kind := _kind(entry.name)):
            continue
        if entry.is_dir():
            found += _in_a_folder(home, entry, sought) if entry.path == f"{home}/{entry.name}" else ()
        elif entry.name.lower() in map(str.lower, _MANIFESTS):
            found.append((entry.path, _place_of_an_extension(home, entry.path)))
        elif _INSTRUCTIONS.fullmatch(entry.name.lower()):
            found.append((entry.path, f"{home}/SOUL.md"))
        elif kind in places:
            found.append((entry.path, places[kind]))
    # Hermes may reach it through a link, or through a setting such as skills.external_dirs.
    read = {os.path.realpath(each) for each in (*sought, *answer["read_in"]) if each != home} if found else set()
    for path, place in found:
        real = Path(path).resolve()
        is_read = any(Path(each).is_relative_to(real) for each in read)
        if not (is_read or (real.name in _MANIFESTS and str(real.parent) in read)):
            yield path, place


def _places(home: str, answer: Data) -> dict[tuple[str, str] | None, str]:
    """Return, by the kind of a name, where Hermes looks for such a file."""
    places = {_kind(path.rpartition("/")[2]): path for path in reversed(answer["sought"])}
    places = {kind: path for kind, path in places.items() if kind and (kind[1] or path.endswith((".env", "rules")))}
    places |= {_kind(f"{name}.yaml"): f"{home}/config.yaml, under {name}" for name in answer["sections"]}
    return places | {_kind("mcp.json"): places[_kind("mcp_servers.json")], _kind("env.txt"): f"{home}/.env"}


def _in_a_folder(home: str, folder: os.DirEntry[str], sought: set[str]) -> Iterator[Unread]:
    """Yield a misnamed folder, or the manifests, souls and memories in one of the owner's. A clone is left alone."""
    if folder.name in _FOLDERS or _PUT_AWAY.search(folder.name.lower()) or not (entries := _listed(folder.path)):
        return
    if meant := [name for name in _FOLDERS if _kind(name) == _kind(folder.name)]:
        yield folder.path, f"{home}/{meant[0]}"
        return
    for entry in () if _has(folder, ".git") else entries:
        if entry.name in _MANIFESTS:
            yield entry.path, _place_of_an_extension(home, entry.path)
        elif entry.name == "SOUL.md":
            yield entry.path, f"{home}/SOUL.md"
        elif entry.name.endswith(".md") and (place := f"{home}/memories/{entry.name}") in sought:
            yield entry.path, place
        elif entry.is_dir() and not _has(entry, ".git"):
            paths = [f"{entry.path}/{name}" for name in _MANIFESTS if _has(entry, name)]
            yield from ((path, _place_of_an_extension(home, path)) for path in paths[:1])


def _has(folder: os.DirEntry[str], name: str) -> bool:
    return os.access(f"{folder.path}/{name}", os.F_OK)


def _place_of_an_extension(home: Path | str, path: str) -> str:
    names = (Path(path).name.lower(), Path(path).relative_to(home).parts[0])
    return next(f"{home}/{place}" for name in names for kind, place in _EXTENSIONS.items() if name.startswith(kind))


@cache
def _kind(name: str) -> tuple[str, str] | None:
    """Return what a name has in common with its near misses: its word, and whether it holds text or data."""
    if not (found := _NAME.fullmatch(name.lower())):
        return None
    word, plural, endings = found.groups()
    holds = "data" if re.search("ya?ml|json|toml", endings) else "text" if endings.removesuffix(".local") else ""
    return re.sub("[-_]", "", word) + (plural if holds == "text" else ""), holds  # users.md is a note


def _listed(folder: str, most: int | None = _MOST_ENTRIES) -> list[os.DirEntry[str]]:
    with log.ignoring(OSError), os.scandir(folder) as entries:
        return sorted(islice(entries, most), key=lambda each: each.name)
    return []
