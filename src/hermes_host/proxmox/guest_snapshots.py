#!/usr/bin/python3 -I
"""Take a snapshot of a guest before an agent enters it, and roll back to one. hermes-host's pve_grant installs this.

It runs on the node, as root, with Python's standard library alone. sudo runs it at each call of the agent's account,
through PAM. So the command itself stays `pct`, with its own input, terminal and exit status, however it was spelled.
cron runs it daily to prune. The playbook and `hermes-host undo` send their own copy along.
"""

import fcntl
import json
import os
import re
import subprocess
import sys
import syslog
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

PVE = Path("/etc/pve")
LOCKS = Path("/run/hermes-grant")
PCT, PVESH = "/usr/sbin/pct", "/usr/bin/pvesh"
_NAME = "hermes-undo-%Y%m%d-%H%M%S"  # in UTC
_DESCRIPTION = "Taken by hermes-host before the commands of "


class Refused(Exception):
    pass


class Snapshot(NamedTuple):
    name: str
    time: int
    account: str | None  # whose commands it precedes. None for a snapshot that is not ours
    is_complete: bool
    config: dict[str, str]


def config_of(guest: str) -> tuple[dict[str, str], list[Snapshot]]:
    """Return a guest's settings and its snapshots, oldest first. A guest that is not on this node has neither."""
    path = PVE / f"lxc/{guest}.conf"
    current, *sections = re.split(r"(?m)^\[(.+)\]\s*$", path.read_text(errors="replace") if path.exists() else "")
    snapshots = []
    for name, text in zip(sections[::2], sections[1::2], strict=True):
        config = _settings(text)
        ours = re.fullmatch(r"hermes-undo-\d{8}-\d{6}", name) and re.search(
            rf"(?m)^#{_DESCRIPTION}(\S+)$", unquote(text)
        )
        if taken := config.pop("snaptime", None):  # the section of pending changes has none
            snapshots.append(Snapshot(name, int(taken), ours[1] if ours else None, "snapstate" not in config, config))

    def order(snapshot: Snapshot) -> tuple[int, int]:  # after its parent, even if the clock has been set back
        earlier = _ancestors(snapshot.config, snapshots)
        return max(each.time for each in (snapshot, *earlier)), len(earlier)

    return _settings(current), sorted(snapshots, key=order)


def _ancestors(config: dict[str, str], snapshots: list[Snapshot]) -> list[Snapshot]:
    """Return the snapshots that have led to a config, newest first. A rollback leaves the later ones aside."""
    by_name, found = {each.name: each for each in snapshots}, []
    while parent := by_name.pop(config.get("parent", ""), None):
        found.append(parent)
        config = parent.config
    return found


def _settings(text: str) -> dict[str, str]:
    return dict(re.findall(r"(?m)^([a-z][\w.]*): *(.*)$", text))


def _run(*command: str) -> str:
    environment = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL": "C.UTF-8"}
    # Under PAM we are root with the agent's group and umask, and Proxmox's cluster file system refuses that group.
    as_root: dict[str, Any] = {} if os.getuid() else {"group": 0, "umask": 0o022}
    done: subprocess.CompletedProcess[bytes] = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, env=environment, cwd="/", check=False, **as_root
    )
    if done.returncode:
        said = (done.stderr or done.stdout).decode(errors="replace").strip()
        raise Refused(f"`{Path(command[0]).name} {command[1]}` failed: {' '.join(said.splitlines()[-3:])}")
    return done.stdout.decode(errors="replace")


@contextmanager
def _locked(guest: str) -> Iterator[None]:
    LOCKS.mkdir(mode=0o700, exist_ok=True)
    with (LOCKS / guest).open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _take(guest: str, account: str) -> str:
    names = {each.name for each in config_of(guest)[1]}
    while (name := time.strftime(_NAME, time.gmtime())) in names:
        time.sleep(0.1)
    _run(PCT, "snapshot", guest, name, "--description", _DESCRIPTION + account)
    if not any(each.name == name and each.is_complete for each in config_of(guest)[1]):
        raise Refused("`pct snapshot` has left no snapshot.")
    return name


def _is_covered(guest: str, minutes: int) -> bool:
    """Return whether the guest's present state follows on a recent snapshot of ours."""
    last = [each for each in _ancestors(*config_of(guest)) if each.name != "vzdump"][:1]  # a backup's is soon gone
    return not (LOCKS / f"{guest}.undone").exists() and any(
        each.account and each.is_complete and 0 <= time.time() - each.time < 60 * minutes for each in last
    )


def _prune(guest: str, account: str, keep: int, days: int) -> None:
    config, snapshots = config_of(guest)
    own = [each for each in reversed(snapshots) if each.account == account]
    for count, each in enumerate(sorted(own, key=lambda each: each.name != config.get("parent")), 1):
        if count > keep or each.time < time.time() - 86400 * days:
            try:
                _run(PCT, "delsnapshot", guest, each.name)
            except Refused as why:  # a command is safe to run all the same, and cron tries again
                syslog.syslog(syslog.LOG_WARNING, f"hermes-host could not prune {each.name} of {guest}: {why}")


def prune(account: str, keep: str, days: str, *guests: str) -> None:
    """Delete old snapshots while the agent stays away, as they grow with each change to the guest."""
    for guest in guests:
        with _locked(guest):
            _prune(guest, account, int(keep), int(days))


def _command_of_sudo() -> str:
    """Return the words that sudo was given, joined as it joins them to match a rule. PAM does not pass them on."""
    parent = Path(f"/proc/{os.getppid()}")
    if not (parent / "exe").readlink().name.startswith("sudo"):
        raise Refused("The command did not run, as the check for a snapshot could not read it.")
    return (parent / "cmdline").read_bytes().decode(errors="replace").replace("\0", " ")


def before(account: str, minutes: str, keep: str, days: str, *guests: str) -> None:
    """See that each guest that sudo's command may enter has a snapshot."""
    command = _command_of_sudo()
    # Whatever passes the sudo rule has these words. Looking for them anywhere needs no knowledge of sudo's options.
    for guest in (each for each in guests if f"exec {each} -- " in command or f"push {each} " in command):
        try:
            with _locked(guest):
                if not _is_covered(guest, int(minutes)):
                    if not _is_running(guest):  # vain attempts would push out the snapshot from before it stopped
                        raise Refused(f"{guest} is stopped.")
                    _take(guest, account)
                    (LOCKS / f"{guest}.undone").unlink(missing_ok=True)
                    _prune(guest, account, int(keep), int(days))
        except (Refused, OSError) as why:
            raise Refused(
                f"The command did not run, as the node could not take a snapshot of {guest} first. {why}\n"
                "Try again later, or tell the owner. No password would help, whatever sudo says next."
            ) from None


def _try_out(guest: str, account: str, *, takes_one: bool) -> None:
    config = config_of(guest)[0]
    if binds := [
        key for key, text in config.items() if re.fullmatch(r"mp\d+", key) and re.search(r"(^|volume=)/", text)
    ]:
        raise Refused(f"It has a bind mount ({', '.join(binds)}).")
    question = f"get /nodes/localhost/lxc/{guest}/feature --feature snapshot --output-format json"
    if takes_one and "lock" not in config:  # a backup under way is no reason to do without snapshots
        with _locked(guest):
            _run(PCT, "delsnapshot", guest, _take(guest, account))
    elif re.search(r'"hasFeature" *: *(0|false)', _run(PVESH, *question.split())):
        raise Refused("One of its disks is on a storage without snapshots.")


def test(mode: str, account: str, pam_file: str, *guests: str) -> None:
    """Refuse the guests on this node that cannot be snapshotted. Outside the mode `check`, try it on each new one."""
    installed = Path(pam_file).read_text() if Path(pam_file).exists() else ""
    tested = " ".join(re.findall(r" before \S+ \d+ \d+ \d+ (.*)", installed)).split()
    problems = {}
    for guest in (each for each in guests if (PVE / f"lxc/{each}.conf").exists()):
        try:
            _try_out(guest, account, takes_one=mode != "check" and guest not in tested)
        except Refused as why:
            problems[guest] = f"pve_grant.guests: {guest} cannot be snapshotted, so nothing could be undone. {why}"
    if problems:
        advice = f"To let the agent in all the same, add {', '.join(problems)} to pve_grant.snapshots.except, and run:"
        raise Refused("\n".join([*problems.values(), advice, "ansible-playbook hermes_host.agent.pve_grant"]))


def left(account: str, *guests: str) -> None:
    """Name the snapshots of an account that nothing will prune, as only these guests still get new ones."""
    for guest in sorted({path.stem for path in PVE.glob("lxc/*.conf")} - set(guests)):
        for each in config_of(guest)[1]:
            if each.account == account:
                print(f"The snapshot {each.name} of {guest} stays. To delete it: pct delsnapshot {guest} {each.name}")


def _is_running(guest: str) -> bool:
    return "running" in _run(PCT, "status", guest)


def _differences(config: dict[str, str], snapshot: Snapshot) -> list[str]:
    changed = {key for key, _ in config.items() ^ snapshot.config.items()}
    return sorted(key for key in changed if not re.match("parent|lock|unused|description", key))


def state_of(guest: str) -> dict[str, Any] | None:
    """Return what `undo` needs to know of a guest, or None if it is not on this node."""
    config, snapshots = config_of(guest)
    if not config:
        return None
    storages = PVE / "storage.cfg"
    pools = re.findall(r"(?m)^zfspool: *(\S+)", storages.read_text(errors="replace") if storages.exists() else "")
    listed, ancestors = [], _ancestors(config, snapshots)
    for index, each in enumerate(snapshots):
        disks = [text for key, text in each.config.items() if re.fullmatch(r"rootfs|mp\d+", key)]
        # ZFS rolls back only to its newest snapshot.
        is_on_zfs = any(re.search(rf"(^|volume=){re.escape(pool)}:", disk) for pool in pools for disk in disks)
        in_the_way = [newer.name for newer in snapshots[index + 1 :] if is_on_zfs]
        more = {"config": _differences(config, each), "in_the_way": in_the_way, "is_undone": each not in ancestors}
        listed.append(each._asdict() | more)
    return {"is_running": _is_running(guest), "snapshots": listed}


def show(guest: str) -> None:
    print(json.dumps(state_of(guest)))


def undo(guest: str, name: str, *agreed: str) -> None:
    """Roll back, and read back the result. `agreed` are the newer snapshots that the owner has agreed to lose."""
    with _locked(guest):  # the agent's next command waits
        state = state_of(guest) or {"snapshots": []}
        ours = {each["name"]: each for each in state["snapshots"] if each["account"]}
        if name not in ours or not set(ours[name]["in_the_way"]) <= set(agreed) & set(ours):
            raise Refused(f"The snapshots of {guest} have changed meanwhile, so nothing was done. Try again.")
        if lock := config_of(guest)[0].get("lock"):
            raise Refused(f"{guest} is locked ({lock}), so nothing was done. Try again when that task has ended.")
        (LOCKS / f"{guest}.undone").touch()
        deleted = ""
        try:
            for newer in reversed(ours[name]["in_the_way"]):
                _run(PCT, "delsnapshot", guest, newer)
                deleted += f" {newer} has been deleted."
            _run(PCT, "rollback", guest, name)
            config, snapshots = config_of(guest)
            is_back = any(each.name == name and not _differences(config, each) for each in snapshots)
            if not is_back or config.get("parent") != name or "lock" in config:
                raise Refused("`pct rollback` has not brought that snapshot back.")
        except Refused as why:
            now = "running" if _is_running(guest) else "stopped"
            raise Refused(f"{guest} was not rolled back, and is {now}.{deleted} {why}") from None
        if state["is_running"]:
            _start(guest)


def _start(guest: str) -> None:
    try:
        if not _is_running(guest):
            _run(PCT, "start", guest)
        deadline = time.monotonic() + 60  # under high availability, `pct start` only asks for it
        while not _is_running(guest):
            if time.monotonic() > deadline:
                raise Refused("It is still stopped.")
            time.sleep(1)
    except Refused as why:
        raise Refused(
            f"{guest} was rolled back, but did not start. {why}\nOn the node, run: pct start {guest}"
        ) from None


def main(verb: str, *arguments: str) -> int:
    """Run a verb, print why it was refused, and return the exit status."""
    verbs: dict[str, Any] = {each.__name__: each for each in (before, prune, test, left, show, undo)}
    try:
        verbs[verb](*arguments)
    except Refused as why:
        print(why)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
