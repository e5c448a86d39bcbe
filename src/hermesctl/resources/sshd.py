"""Who may log in to the host over SSH."""

import os
import pwd
import re
from pathlib import Path

from hermesctl.base import files, process
from hermesctl.base.errors import Failure
from hermesctl.base.run import Run
from hermesctl.contract import layout, tasks
from hermesctl.hermes import applied
from hermesctl.services import root_keys

_UNITS = ("ssh.socket", "ssh.service")


def apply(task: tasks.Sshd, run: Run) -> None:
    def may_be_in_use(fingerprint: str) -> bool:
        if not run.is_by_ssh or task.inbound:  # with `inbound`, sshd does not read root's own file
            return False
        login = _own_login()
        return not login or (" for root from " in login and fingerprint in login)

    _set_up_sshd(task, run)
    if task.root_keys is not None and os.geteuid() == 0:  # only root can read them
        earlier = (applied.before(task) or task).root_keys or []  # in case the ledger is lost
        root_keys.converge(task.root_keys, [*task.former_root_keys, *earlier], run, may_be_in_use)


def _set_up_sshd(task: tasks.Sshd, run: Run) -> None:
    listed = "".join(f"{key}\n" for key in task.inbound) if isinstance(task.inbound, list) else ""
    if listed and run.is_by_ssh and listed != files.read_text(layout.AUTHORIZED_KEYS):
        _require_own_key(listed)
    elif not listed and run.is_by_ssh and layout.SSHD_CONFIG.exists():
        _require_a_key_of_roots(task.root_keys or [])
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
        process.attempt(["systemctl", "reset-failed", "ssh.service"])  # or its start limit could leave it stopped
        process.attempt(["systemctl", "try-restart", "ssh.service"])  # open sessions stay


def _require_in_effect(settings: str) -> None:
    (layout.RUN / "sshd").mkdir(exist_ok=True)
    in_effect = process.output(["/usr/sbin/sshd", "-T"]).lower().splitlines()
    for line in settings.splitlines():
        if line.partition("#")[0].strip() and line.lower() not in in_effect:
            raise Failure(f"sshd does not apply `{line}`. /etc/ssh/sshd_config must include sshd_config.d first.")


def _require_own_key(listed: str) -> None:
    login = _own_login() or _last_login()
    used = re.findall(r"SHA256:\S+", login)
    declared = process.attempt(["ssh-keygen", "-l", "-f", "-"], stdin=listed).stdout
    if login and not (used and used[0] in declared):
        raise Failure(
            "hermes_ssh.inbound: lacks the key that this run logged in with, and would lock you out.\nAdd it."
        )


def _require_a_key_of_roots(declared: list[str]) -> None:
    used = re.search(r" for root from .*(SHA256:\S+)", _own_login())
    if used and used[1] not in root_keys.fingerprints(declared):
        raise Failure(
            "hermes_ssh.inbound: is gone, and only that list has the key that this run logged in with, "
            f"so you would be locked out.\nAdd the key to lxc.ssh_keys, or to {layout.ROOTS_KEYS}."
        )


def has_own_key() -> bool:
    """Return whether this run's login works without our list: its user's own file has the key, with no options."""
    if not (used := re.match(r"Accepted publickey for (\S+) from .*(SHA256:\S+)", _own_login())):
        return False
    with process.acting_as(user := pwd.getpwnam(used[1])):
        text = files.read_any_text(Path(user.pw_dir, ".ssh/authorized_keys"))
    plain = "\n".join(re.findall(r"(?m)^(?:ssh|ecdsa|sk)-.*", text))
    return used[2] in process.attempt(["ssh-keygen", "-l", "-f", "-"], stdin=plain).stdout.split()


def _own_login() -> str:
    """Return sshd's line about the login that this process descends from. Others may have logged in since."""
    pids = [os.getpid()]
    while parent := process.stat(pids[-1]).parent:
        pids.append(parent)
    return _last_login(*(f"_PID={pid}" for pid in pids))


def _last_login(*matches: str) -> str:
    process.attempt(["journalctl", "--sync"])
    options = ["--identifier=sshd-session", "--grep=^Accepted ", "--lines=1", "--output=cat"]
    line = process.attempt(["journalctl", *options, *matches]).stdout
    return line if "Accepted" in line else ""
