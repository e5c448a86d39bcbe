"""The brain's clone and its links into the home, and the other clones. All of it is done as the agent."""

import filecmp
import os
import shutil
import time
from pathlib import Path

from hermesctl import agent, bridge, files, records
from hermesctl.agent import Agent
from hermesctl.errors import Failure
from hermesctl.files import Data
from hermesctl.git import bundled, screen, sync
from hermesctl.git.repo import Repo, Trouble, clone
from hermesctl.steps import Run, access

_LINKED = ("skills", "memories", "SOUL.md")


def reconcile(desired: Data, run: Run) -> None:
    hosted, earlier = agent.hosted(), records.desired("brain")
    with hosted.acting() if run.check else hosted.editing():
        if desired["path"]:
            _brain(hosted, desired, run)
        elif earlier.get("path"):
            _unlink(hosted, Path(earlier["path"]), run)
        for name, each in desired["repos"].items():
            try:
                _clone(hosted, each, run)
            except Trouble as trouble:
                raise _with_key(hosted, f"hermes_repos.{name}", trouble, "read") from None
    run.record("brain", desired)


def _brain(hosted: Agent, desired: Data, run: Run) -> None:
    path = Path(desired["path"])
    try:
        _clone(hosted, desired, run)
    except Trouble as trouble:
        raise _with_key(hosted, "hermes_brain", trouble, "write") from None
    git, branch = Repo(path, hosted.environment()), desired["branch"]
    if branch and path.exists() and git.branch() != branch and run.change(f"sync {path} with the branch {branch}"):
        git("branch", "--move", branch)  # files and commits stay; the next sync merges
        sync.forget(git)
    _link(hosted, path, desired["starter"], run)
    marker = hosted.home / ".no-bundled-skills"  # `hermes skills opt-out` writes one with text in it, which stays
    if marker.exists() and not marker.stat().st_size and run.change("give the agent Hermes' own skills again"):
        marker.unlink()
        _seed(hosted)
        sync.drop_namesakes(git, sync.skills_of(hosted))
    if "synced_at" not in sync.last_outcome(path) and run.change(f"sync {path}"):
        try:
            sync.run(hosted, path, run.secrets.values())
        except Trouble as trouble:
            if trouble.kind.startswith(("unreachable", "refused")):
                raise _with_key(hosted, "hermes_brain", trouble, "write") from None
            if "synced_at" not in sync.last_outcome(path):
                raise
            run.notes.append(str(trouble))


def _clone(hosted: Agent, wanted: Data, run: Run) -> None:
    path = Path(wanted["path"])
    git = Repo(path, hosted.environment())
    if not git.git_dir.is_dir():
        if run.change(f"clone {wanted['repo']} to {path}"):
            clone(wanted["repo"], path, hosted.environment(), wanted["branch"])
        return
    origin = git.attempt("config", "remote.origin.url").stdout.strip()
    if origin != wanted["repo"] and run.change(f"point {path} at {wanted['repo']}"):
        git.attempt("remote", "remove", "origin")
        git("remote", "add", "--", "origin", wanted["repo"])
        sync.forget(git)


def _link(hosted: Agent, repo: Path, starter: dict[str, str], run: Run) -> None:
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
        run.notes.append(f"Some files differed from the repository's, which are now in use. The others are in {aside}.")
    if not Repo(repo, hosted.environment()).commit_at("HEAD"):
        for name, text in (starter | {".gitignore": "\n".join([*screen.LEFT_OUT, ""])}).items():
            if not (repo / name).exists():
                files.write(repo / name, text, 0o600)
    for name in unlinked:  # a link that leads nowhere stops newer releases from starting
        (repo / name).touch() if name.endswith(".md") else (repo / name).mkdir(exist_ok=True)
        files.link(hosted.home / name, repo / name)


def _seed(hosted: Agent) -> Data:
    return bridge.call(hosted, "seed", {}) if records.release_file().exists() else {}


def _drop_what_the_repository_replaces(hosted: Agent, repo: Path) -> None:
    """Hermes' default soul and its own skills are nobody's work, so they are not set aside."""
    soul, skills, theirs = hosted.home / "SOUL.md", hosted.home / "skills", repo / "skills"
    if any(path.is_symlink() and not path.exists() for path in (soul, skills)):
        return
    if _seed(hosted).get("has_default_soul") and not soul.is_symlink():
        soul.unlink(missing_ok=True)
    if not skills.is_symlink():
        paths = [skills / path.relative_to(theirs) for path in theirs.rglob("*") if path.is_file()]
        bundled.give_way(bundled.untouched(skills, bundled.digests(skills)), paths, bundled.names_of_others(theirs, ()))


def _move_in(source: Path, target: Path, aside: Path) -> None:
    """Nothing is overwritten, and nothing is deleted unless the repository has the same."""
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


def _unlink(hosted: Agent, repo: Path, run: Run) -> None:
    """The agent keeps what it knows, and the clone stays."""
    for name in _LINKED:
        link, copy = hosted.home / name, hosted.home / f".{name}.copy"
        if files.links_to(link, repo / name) and link.exists() and run.change(f"replace the link {link} with a copy"):
            _copy(repo / name, copy)
            link.unlink()
            copy.rename(link)


def _copy(source: Path, copy: Path) -> None:
    if source.is_dir():
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(source, copy, symlinks=True, ignore=shutil.ignore_patterns(".git"))
    else:
        shutil.copy2(source, copy)


def _with_key(hosted: Agent, setting: str, trouble: Trouble, right: str) -> Failure:
    if trouble.kind == "occupied" or "Host key" in str(trouble) or "@@@" in str(trouble):
        return Failure(
            f"{setting}: {trouble} " + ("" if trouble.kind == "occupied" else "Check host_key in hermes_ssh.")
        )
    return Failure(
        f"{setting}: {trouble}\nCreate the repository if need be, and add this key to it as a deploy key with {right} "
        f"access. Then run again.\n{access.public_key(hosted)}"
    )
