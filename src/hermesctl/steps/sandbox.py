"""Docker, for Hermes' sandbox. It is proved with a real container."""

import grp

from hermesctl import agent, layout, process
from hermesctl.errors import Failure
from hermesctl.files import Data
from hermesctl.steps import Run, packages


def reconcile(wanted: Data | None, earlier: Data | None, run: Run) -> None:
    before = len(run.changes)
    is_member = any(group.gr_name == "docker" and layout.USER in group.gr_mem for group in grp.getgrall())
    if (
        earlier
        and not wanted
        and is_member
        and run.change("take the agent out of the docker group, and remove its containers")
    ):
        if own := process.attempt(["docker", "ps", "--all", "--quiet", "--filter=label=hermes-agent=1"]).stdout.split():
            process.output(["docker", "rm", "--force", *own])
        process.output(["gpasswd", "--delete", layout.USER, "docker"])
    packages.ensure("sandbox", ["docker.io", "docker-cli"] if wanted else [], run)
    if wanted is None:
        return
    if not is_member and run.change("add the agent to the docker group"):
        process.output(["gpasswd", "--add", layout.USER, "docker"])
    if process.attempt(["systemctl", "is-active", "docker.socket"]).returncode and run.change("start Docker"):
        process.output(["systemctl", "enable", "--now", "docker.socket", "docker.service"])
    if not run.check and (run.changes[before:] or wanted != earlier):
        hosted = agent.hosted()
        with hosted.acting():
            result = process.attempt(["docker", "run", "--rm", "--", wanted["image"], "true"], env=hosted.environment())
        if result.returncode:
            raise Failure(
                f"hermes_sandbox: Docker cannot run {wanted['image']}. On Proxmox the container needs the feature "
                f"keyctl.\n{process.last_lines(result.stderr, 3)}"
            )
