"""The name on the agent's commits."""

from hermesctl.base import process
from hermesctl.base.run import Run
from hermesctl.contract import tasks
from hermesctl.hermes import agent


def apply(task: tasks.GitIdentity, run: Run) -> None:
    hosted = agent.hosted()
    command = ["git", "config", "--file", f"{hosted.user.pw_dir}/.gitconfig"]
    with hosted.acting():
        listed = process.attempt([*command, "--list", "--null"], env=hosted.environment()).stdout
        present = {name: f"{value}\n" for name, _, value in (each.partition("\n") for each in listed.split("\0"))}
        for name, value in (("user.name", task.name), ("user.email", task.email)):
            current = present.get(name, "")
            if current != f"{value}\n" and run.change(f"set git's {name}", current, f"{value}\n"):
                process.output([*command, "--", name, value], env=hosted.environment())
