"""Releases from 0.21.6, which install themselves as the agent's user and manage their own toolchain."""

import os
from pathlib import Path

from hermesctl.base import files, log, process, record, tree, yamledit, yamlfile
from hermesctl.base.errors import Failure
from hermesctl.contract.desired import INSTALLER_SETTINGS, Release
from hermesctl.hermes.agent import Agent
from hermesctl.hermes.records import InstalledRelease
from hermesctl.services.releases.venv import extras_of
from hermesctl.services.store import builds, checkout


def is_used_by(source: Path) -> bool:
    return (source / "pm").is_dir()


def folder(hosted: Agent, release: str) -> Path:
    return hosted.home / "releases" / release


def is_in_place(hosted: Agent, release: str, desired: Release) -> bool:
    """Return whether the checkout is as installed. The agent owns it, and `hermes update` moves it."""
    place = folder(hosted, release)
    with hosted.acting():
        tools = record.value(list[str], place.with_name(f"{release}.json"), "tools")  # written last
        pinned = files.read_json(place / ".hermes-bootstrap-complete").get("pinnedCommit")
        return tools == desired.tools and pinned == desired.commit and checkout.is_at(place, pinned)


def install(hosted: Agent, release: InstalledRelease, desired: Release) -> None:
    """Run Hermes' installer. The gateway must be stopped, as any other Hermes command can take its lock."""
    place = folder(hosted, release.id)
    environment = hosted.environment() | builds.SYSTEM_CERTIFICATES | {"HERMES_REPO_URL": desired.repo}
    pin = ["--branch", desired.branch, "--commit", desired.commit, "--dir", str(place)]
    extras = extras_of(Path(release.installer).parents[1], desired.extras)
    commands = [
        ["bash", release.installer, "--non-interactive", *pin, "--skip-browser", "--skip-computer-use"],
        [release.launcher, "pm", "install", *(word for name in extras for word in ("--extra", name))],
        *([[release.launcher, "pm", "install", *desired.tools]] if desired.tools else []),
    ]
    with hosted.editing():
        _prepare_home(hosted)
        place.parent.mkdir(exist_ok=True)
        place.with_name(f"{release.id}.json").unlink(missing_ok=True)
        for command in commands:
            result = process.attempt(command, env=environment, cwd=hosted.user.pw_dir)
            if result.returncode:
                # The causes are on stdout, and the summary on stderr.
                reason = "\n".join(process.last_lines(each, 6) for each in (result.stdout, result.stderr)).strip()
                raise Failure(
                    f"Hermes' installer failed with status {result.returncode}. If the commit is not on the branch "
                    f"{desired.branch}, set hermes_source.branch.\n{reason}"
                )
        files.sync_file_system(place)
        files.write_record(place.with_name(f"{release.id}.json"), {"tools": desired.tools})
    if not is_in_place(hosted, release.id, desired):
        raise Failure(f"Hermes' installer reported success, but {place} is not at {desired.commit}.")


def restore_tools(hosted: Agent, release: InstalledRelease) -> None:
    """Install this release's tools again, as releases share one store of them. The audit reports a failure."""
    with hosted.editing(), log.ignoring(Failure):
        environment = hosted.environment() | builds.SYSTEM_CERTIFICATES
        process.attempt([release.launcher, "pm", "install"], env=environment, cwd=hosted.user.pw_dir)


def published_commands(hosted: Agent) -> list[Path]:
    """Return the commands that an installer put first on the agent's PATH, if it ran without INSTALLER_SETTINGS."""
    releases = os.fsencode(folder(hosted, ""))
    found = sorted(Path(hosted.user.pw_dir, ".local/bin").glob("hermes*"))
    return [path for path in found if path.is_file() and releases in path.read_bytes()]


def _prepare_home(hosted: Agent) -> None:
    # In place of a missing file the installer would copy its example, whose values then take effect.
    (hosted.home / ".env").touch(0o600)
    text = yamlfile.read_text(hosted.config_file)
    config = tree.merged(yamlfile.parse(text, hosted.config_file), INSTALLER_SETTINGS)
    files.write(hosted.config_file, yamledit.rewrite(text, config, hosted.config_file))
