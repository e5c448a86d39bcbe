"""The links from the home into the brain, made and undone without losing a file. The caller acts as the agent."""

import filecmp
import os
import shutil
import time
from pathlib import Path

from hermesctl import bridge
from hermesctl.base import files
from hermesctl.base.files import Data
from hermesctl.base.run import Run
from hermesctl.hermes import records
from hermesctl.hermes.agent import Agent
from hermesctl.services.git import bundled, commit_filter
from hermesctl.services.git.repo import Repo

_LINKED = ("skills", "memories", "SOUL.md")


def link(hosted: Agent, repo: Path, starter: dict[str, str], run: Run) -> None:
    unlinked = [
        name for name in _LINKED if not (files.links_to(hosted.home / name, repo / name) and (repo / name).exists())
    ]
    if not unlinked or not run.change(f"link {', '.join(unlinked)} to {repo}"):
        return
    _drop_what_the_repository_replaces(hosted, repo)
    aside = repo / "moved-in" / time.strftime("%Y%m%d-%H%M%S")
    for name in unlinked:
        if not files.links_to(hosted.home / name, repo / name):
            _move_in(hosted.home / name, repo / name, aside / name)
    if aside.exists():
        run.note(f"Some files differed from the repository's, which are now in use. The others are in {aside}.")
    if not Repo(repo, hosted.environment()).commit_at("HEAD"):
        for name, text in (starter | {".gitignore": "\n".join([*commit_filter.LEFT_OUT, ""])}).items():
            if not (repo / name).exists():
                files.write(repo / name, text, 0o600)
    for name in unlinked:  # a link that leads nowhere stops newer releases from starting
        (repo / name).touch() if name.endswith(".md") else (repo / name).mkdir(exist_ok=True)
        files.link(hosted.home / name, repo / name)


def seed(hosted: Agent) -> Data:
    return bridge.call(hosted, "seed", {}) if records.is_installed() else {}


def _drop_what_the_repository_replaces(hosted: Agent, repo: Path) -> None:
    """Delete Hermes' default soul and its own skills. They are nobody's work, so they are not set aside."""
    soul, skills, theirs = hosted.home / "SOUL.md", hosted.home / "skills", repo / "skills"
    if any(path.is_symlink() and not path.exists() for path in (soul, skills)):
        return
    has_default_soul = seed(hosted).get("has_default_soul")
    if not skills.is_symlink():
        paths = [skills / path.relative_to(theirs) for path in theirs.rglob("*") if path.is_file()]
        known = bundled.digests(skills) | (bundled.shipped_descriptions(hosted) if paths else set())
        bundled.give_way(bundled.untouched(skills, known), paths, bundled.names_of_others(theirs, ()))
    if has_default_soul and not soul.is_symlink():  # last, as any call to Hermes writes it again
        soul.unlink(missing_ok=True)


def _move_in(source: Path, target: Path, aside: Path) -> None:
    """Move files into the repository. Nothing is overwritten, and nothing is deleted unless it has the same."""
    if source.is_symlink() and source.exists() and source.parent.name == ".hermes":
        copy = source.with_name(f".{source.name}.copy")  # what it leads to may be someone's own repository
        _copy(source.resolve(), copy)
        source.unlink()
        source = copy
    if not os.path.lexists(source):
        return
    if source.is_dir() and not source.is_symlink() and target.is_dir():
        for child in sorted(source.iterdir()):
            _move_in(child, target / child.name, aside / child.name)
        source.rmdir()
    elif source.is_file() and target.is_file() and filecmp.cmp(source, target, shallow=False):
        source.unlink()
    else:
        place = aside if os.path.lexists(target) else target
        place.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(source, place)


def unlink(hosted: Agent, repo: Path, run: Run) -> None:
    """Replace the links with copies, so that the agent keeps what it knows. The clone stays."""
    for name in _LINKED:
        link, copy = hosted.home / name, hosted.home / f".{name}.copy"
        if files.links_to(link, repo / name) and link.exists() and run.change(f"replace the link {link} with a copy"):
            _copy(repo / name, copy)
            files.sync_file_system(copy)
            link.unlink()
            copy.rename(link)


def _copy(source: Path, copy: Path) -> None:
    if source.is_dir():
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(source, copy, symlinks=True, ignore=shutil.ignore_patterns(".git"))
    else:
        shutil.copy2(source, copy)
