"""Releases from 0.21.6, which install themselves as the agent's user and manage their own toolchain."""

from pathlib import Path

from hermesctl import files, process
from hermesctl.agent import Agent
from hermesctl.errors import Failure
from hermesctl.files import Data
from hermesctl.releases.venv import EXTRAS
from hermesctl.steps import builds, checkout

PACKAGES = ["libatomic1", "xz-utils"]  # or it would try sudo


def is_used_by(source: Path) -> bool:
    return (source / "pm").is_dir()


def folder(hosted: Agent, release: str) -> Path:
    return hosted.home / "releases" / release


def is_in_place(hosted: Agent, release: str, desired: Data) -> bool:
    """The agent owns the checkout, and `hermes update` moves it."""
    place = folder(hosted, release)
    with hosted.acting():
        finished = files.read_record(place.with_name(f"{release}.json"))
        pinned = files.read_json(place / ".hermes-bootstrap-complete").get("pinnedCommit")
        return finished == {"tools": desired["tools"]} and pinned == desired["commit"] and checkout.is_at(place, pinned)


def install(hosted: Agent, record: Data, desired: Data) -> None:
    """The gateway must be stopped: any other Hermes command can take the installer's lock."""
    place = folder(hosted, record["id"])
    environment = hosted.environment() | builds.SYSTEM_CERTIFICATES | {"HERMES_REPO_URL": desired["repo"]}
    pin = ["--branch", desired["branch"], "--commit", desired["commit"], "--dir", str(place)]
    commands = [
        ["bash", record["installer"], "--non-interactive", *pin, "--skip-browser", "--skip-computer-use"],
        [record["launcher"], "pm", "install", *(word for name in EXTRAS for word in ("--extra", name))],
        *([[record["launcher"], "pm", "install", *desired["tools"]]] if desired["tools"] else []),
    ]
    with hosted.editing():
        place.parent.mkdir(exist_ok=True)
        place.with_name(f"{record['id']}.json").unlink(missing_ok=True)
        for command in commands:
            result = process.attempt(command, env=environment, cwd=hosted.user.pw_dir)
            if result.returncode:
                reason = process.last_lines(result.stderr or result.stdout, 4)
                raise Failure(
                    f"Hermes' installer failed with status {result.returncode}. If the commit is not on the branch "
                    f"{desired['branch']}, set hermes_source.branch.\n{reason}"
                )
        files.write_record(place.with_name(f"{record['id']}.json"), {"tools": desired["tools"]})
    if not is_in_place(hosted, record["id"], desired):
        raise Failure(f"Hermes' installer reported success, but {place} is not at {desired['commit']}.")
