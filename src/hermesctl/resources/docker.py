"""Docker, for Hermes' sandbox. It is proved with a real container."""

from hermesctl.base import process
from hermesctl.base.errors import Failure
from hermesctl.base.run import Run
from hermesctl.contract import layout, tasks
from hermesctl.hermes import agent, applied
from hermesctl.services import egress
from hermesctl.services.store import apt


def apply(task: tasks.Docker, run: Run) -> None:
    earlier = applied.before(task)
    is_member = egress.may_use_docker()
    if earlier and earlier.sandbox and not task.sandbox and is_member:
        _revoke(run)
    apt.ensure(task.packages_id, task.packages if task.sandbox else [], run)
    if task.sandbox is None:
        return
    if not is_member and run.change("add the agent to the docker group"):
        process.output(["gpasswd", "--add", layout.USER, "docker"])
    if process.attempt(["systemctl", "is-active", "docker.socket"]).returncode and run.change("start Docker"):
        process.output(["systemctl", "enable", "--now", "docker.socket", "docker.service"])
    if not run.check and (run.changes or task != earlier):
        _prove(task.sandbox.image, was_member=is_member)


def containers() -> list[str]:
    """Return the ids of the containers that Hermes has made."""
    return process.attempt(["docker", "ps", "--all", "--quiet", "--filter=label=hermes-agent=1"]).stdout.split()


def _revoke(run: Run) -> None:
    if run.change("take the agent out of the docker group, and remove its containers"):
        if own := containers():
            process.output(["docker", "rm", "--force", *own])
        process.output(["gpasswd", "--delete", layout.USER, "docker"])


def _prove(image: str, *, was_member: bool) -> None:
    hosted = agent.hosted()
    with hosted.acting():
        result = process.attempt(["docker", "run", "--rm", "--", image, "true"], env=hosted.environment())
    if result.returncode:
        if not was_member:  # no record would say that we have added it, so no rollback would take it out
            process.output(["gpasswd", "--delete", layout.USER, "docker"])
        raise Failure(
            f"hermes_sandbox: Docker cannot run {image}. On Proxmox the container needs the feature "
            f"keyctl.\n{process.last_lines(result.stderr, 3)}"
        )
