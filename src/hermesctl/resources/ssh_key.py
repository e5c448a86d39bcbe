"""The agent's own SSH key."""

from hermesctl.base import files, process
from hermesctl.base.run import Run
from hermesctl.contract import tasks
from hermesctl.hermes import agent


def apply(task: tasks.SshKey, run: Run) -> None:
    hosted = agent.hosted()
    key = hosted.ssh_key
    with hosted.acting():
        if not key.exists():
            if run.change("make the agent's SSH key"):
                key.parent.mkdir(mode=0o700, exist_ok=True)
                process.output(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key])
                run.note(f"The agent's new SSH key: {hosted.public_key()}")
        elif not hosted.public_key() and run.change("restore the public half of the agent's SSH key"):
            files.write(key.with_suffix(".pub"), process.output(["ssh-keygen", "-y", "-f", key]), 0o644)
