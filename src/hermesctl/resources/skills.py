"""The skills that are whole folders. The resource configuration has Hermes load them, and removes any other."""

import base64
import json
import os
import tempfile
from contextlib import nullcontext
from pathlib import Path

from hermesctl.base import files, process, retry
from hermesctl.base.errors import Failure
from hermesctl.base.run import Run
from hermesctl.contract import layout, skill_folder, tasks
from hermesctl.contract.desired import GitFolder, LocalFolder
from hermesctl.contract.findings import some
from hermesctl.contract.skill_folder import File
from hermesctl.hermes import applied
from hermesctl.services.store import checkout, skill_files

_MARKER = ".fetched.json"  # what a commit gave, so that a check for drift needs no forge


def apply(task: tasks.Skills, run: Run) -> None:
    stale = {name: found for name, pin in task.from_git.items() if (found := _differences(name, pin))}
    earlier = applied.before(task) if stale else None
    edited = {name for name in stale if earlier and earlier.from_git.get(name) == task.from_git[name]}
    with tempfile.TemporaryDirectory() if stale else nullcontext("") as scratch:  # all are fetched before any write
        wanted = {name: task.from_git[name] for name in stale if not (run.check and name in edited)}
        fetched = {name: _fetch(name, pin, Path(scratch), run) for name, pin in wanted.items()}
    for name, differences in stale.items():
        pin, place = task.from_git[name], layout.SKILLS / name
        mended = f"restore {some(differences)} in {place}"
        run.change(mended if name in edited else f"install the skill {name} at {pin.commit[:12]}")
        if content := fetched.get(name):
            skill_files.install(place, content, Run() if name in edited else run, keep=place / _MARKER)
        if not run.check:
            files.write(place / _MARKER, json.dumps(_state(place, pin)), 0o644)
    for name, folder in task.local.items():
        skill_files.install(layout.SKILLS / name, _decoded(folder), run)


def _decoded(folder: LocalFolder) -> dict[str, File]:
    return {name: File(base64.b64decode(text), name in folder.executables) for name, text in folder.files.items()}


def _state(place: Path, pin: GitFolder) -> dict[str, str]:
    return skill_files.fingerprints(place) | {_MARKER: f"{pin.commit} {pin.folder}"}


def _differences(name: str, pin: GitFolder) -> list[str]:
    place = layout.SKILLS / name
    now, then = _state(place, pin), files.read_json(place / _MARKER) if (place / _MARKER).is_file() else {}
    return sorted(path for path in now | then if now.get(path) != then.get(path))


def _fetch(name: str, pin: GitFolder, scratch: Path, run: Run) -> dict[str, File] | None:
    what, clone = f"The skill {name}", scratch / files.digest([pin.repo, pin.commit])
    try:
        if not (clone / ".git/index").exists():  # several skills may share a commit
            checkout.fetch(what, pin.repo, pin.commit, clone, learns_hosts=not run.check)
    except (retry.Transient, FileNotFoundError) as error:
        if not run.check:
            raise
        # The same converge may bring git, the key or the CA.
        run.warn(f"The text of the skill {name} cannot be shown. {error}")
        return None
    folder = clone / (pin.folder or "")
    try:
        if not Path(os.path.realpath(folder)).is_relative_to(clone.resolve()):
            raise Failure("is a link that leaves the repository. Name another folder.")
        if "160000" in process.output(["git", "ls-files", "--format=%(objectmode)", pin.folder or "."], cwd=clone):
            raise Failure("has a git submodule, which is not fetched. Commit its files instead.")
        return skill_folder.read(name, folder)
    except Failure as failure:
        raise Failure(f"{what}: {pin.folder or 'the repository'} {failure}") from None
