"""The agent's user."""

import pwd

from hermesctl.base import process
from hermesctl.base.run import Run
from hermesctl.contract import layout, tasks

_UMASK = "077"


def apply(task: tasks.User, run: Run) -> None:
    options = ["--comment", task.comment, "--home", str(layout.HOME), "--shell", task.shell, layout.USER]
    try:
        found = pwd.getpwnam(layout.USER)
    except KeyError:
        if run.change("create the agent's user"):
            process.output(["useradd", "--create-home", "--key", f"UMASK={_UMASK}", *options])
        return
    differs = (found.pw_gecos, found.pw_dir, found.pw_shell) != (task.comment, str(layout.HOME), task.shell)
    # No drift, as the agent works all the same.
    if differs and run.change("set the name, home and shell of the agent's user", is_drift=False):
        process.output(["usermod", *options])
    if not layout.HOME.is_dir() and run.change(f"create {layout.HOME}"):
        process.output(["mkhomedir_helper", layout.USER, _UMASK])
