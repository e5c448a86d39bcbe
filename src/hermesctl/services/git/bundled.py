"""The skills that come with Hermes. It copies them among the agent's own, and they stay out of git until edited."""

import hashlib
import re
import shutil
from collections.abc import Collection, Iterable
from pathlib import Path

from hermesctl import bridge
from hermesctl.base import files, log
from hermesctl.base.errors import Failure
from hermesctl.contract import layout
from hermesctl.hermes.agent import Agent

_CACHES = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"}


def digests(skills: Path) -> set[str]:
    return {digest.strip() for _, _, digest in _manifest(skills)} - {""}


def names(skills: Path) -> set[str]:
    return {name for name, _, _ in _manifest(skills)}


def _manifest(skills: Path) -> list[tuple[str, str, str]]:
    """Read Hermes' own record of the skills that it has copied."""
    return [line.partition(":") for line in files.read_text(skills / ".bundled_manifest").splitlines()]


def untouched(skills: Path, known: Collection[str]) -> list[Path]:
    """Return the folder of each skill, and each description of a category, that is as it came."""
    if not known:
        return []
    copied = [path.parent for path in skills.rglob("SKILL.md") if _digest(path.parent) in known]
    return [*copied, *(path for path in descriptions(skills) if _digest_of_file(path) in known)]


def descriptions(skills: Path) -> list[Path]:
    return list(filter(Path.is_file, skills.rglob("DESCRIPTION.md")))


def shipped_descriptions(agent: Agent) -> set[str]:
    """Return the digests of Hermes' descriptions, of which it keeps no record. Any other is someone's work."""
    folders = list(layout.RELEASES.glob("*/src/skills"))  # a release that was rolled back leaves its copies behind
    with log.ignoring(Failure):
        folders.append(Path(bridge.call(agent, "shipped", {})["skills"]))
    return {_digest_of_file(path) for folder in folders for path in descriptions(folder)}


def give_way(copies: Iterable[Path], paths: Collection[Path], names: Collection[str]) -> None:
    """Delete the copies that are where these files belong, or have one of these names. Hermes leaves them deleted."""
    for copy in copies:
        is_in_the_way = _holds(copy, paths) or any(map(copy.is_relative_to, paths))
        if copy.is_file() and is_in_the_way:
            copy.unlink()
        elif copy.is_dir() and (is_in_the_way or copy.name in names or name_of(copy / "SKILL.md") in names):
            shutil.rmtree(copy)


def names_of_others(skills: Path, copies: Collection[Path]) -> set[str]:
    """Return the names of the skills that are no copies. Hermes refuses to load a name that two skills have."""
    others = [
        path
        for path in skills.rglob("SKILL.md")
        if path.parent not in copies and not path.relative_to(skills).parts[0].startswith(".")
    ]
    return {name for path in others for name in (path.parent.name, name_of(path))}


def name_of(skill: Path) -> str:
    found = re.search(r"^name: *['\"]?([^'\"\n]+)", skill.read_text(errors="replace"), re.MULTILINE)
    return found[1].strip() if found else skill.parent.name


def _holds(folder: Path, paths: Iterable[Path]) -> bool:
    prefix = f"{folder}/"
    return any(f"{path}/".startswith(prefix) for path in paths)


def _digest(folder: Path) -> str:
    """Digest a skill as Hermes does. Sync also runs while Hermes is broken, so a test compares the two."""
    digest = hashlib.md5(usedforsecurity=False)
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder)
        if path.is_file() and not _CACHES & set(name.parts):
            digest.update(bytes(name) + path.read_bytes())
    return digest.hexdigest()


def _digest_of_file(path: Path) -> str:
    return hashlib.md5(path.read_bytes(), usedforsecurity=False).hexdigest()
