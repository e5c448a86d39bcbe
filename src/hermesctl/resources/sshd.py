"""Everyone's way in."""

import re

from hermesctl.base import files, process
from hermesctl.base.errors import Failure
from hermesctl.base.run import Run
from hermesctl.contract import layout, tasks
from hermesctl.hermes import applied

_UNITS = ("ssh.socket", "ssh.service")


def apply(task: tasks.Sshd, run: Run) -> None:
    listed = "".join(f"{key}\n" for key in task.inbound) if isinstance(task.inbound, list) else ""
    if listed and run.is_by_ssh and listed != files.read_text(layout.AUTHORIZED_KEYS):
        _require_own_key(listed)
    run.file(layout.AUTHORIZED_KEYS, listed or None)
    is_rewritten = run.file(layout.SSHD_CONFIG, task.settings if listed else None)

    if task.inbound is False:
        states = process.attempt(["systemctl", "show", "--value", "--property=ActiveState,LoadState", *_UNITS])
        if {"active", "loaded"} & set(states.stdout.split()) and run.change("turn sshd off"):
            process.output(["systemctl", "mask", "--now", *_UNITS])
        return
    if (applied.before(task) or task).inbound is False and run.change("turn sshd on again"):
        process.output(["systemctl", "unmask", *_UNITS])
        process.attempt(["systemctl", "start", "ssh.service"])
    if listed and not run.check:
        _require_in_effect(task.settings)
    if is_rewritten and not run.check:
        process.attempt(["systemctl", "try-restart", "ssh.service"])  # open sessions stay


def _require_in_effect(settings: str) -> None:
    (layout.RUN / "sshd").mkdir(exist_ok=True)
    in_effect = process.output(["/usr/sbin/sshd", "-T"]).lower().splitlines()
    for line in settings.splitlines():
        if line.partition("#")[0].strip() and line.lower() not in in_effect:
            raise Failure(f"sshd does not apply `{line}`. /etc/ssh/sshd_config must include sshd_config.d first.")


def _require_own_key(listed: str) -> None:
    """The last login is most likely the one that this run came in by."""
    process.attempt(["journalctl", "--sync"])
    log = process.attempt(["journalctl", "--identifier=sshd-session", "--grep=^Accepted ", "--lines=1", "--output=cat"])
    used = re.findall(r"SHA256:\S+", log.stdout)
    declared = process.attempt(["ssh-keygen", "-l", "-f", "-"], stdin=listed).stdout
    if "Accepted" in log.stdout and not (used and used[0] in declared):
        raise Failure(
            "hermes_ssh.inbound: lacks the key that this run logged in with, and would lock you out.\nAdd it."
        )
