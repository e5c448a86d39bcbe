"""A container's SSH host key is filed under the guest's own name, as its address may pass to another guest."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hermes_host.inventory.host import Host
from hermesctl.base import process


@dataclass(frozen=True)
class SshTarget:
    """How ssh reaches a machine."""

    program: str
    arguments: list[str]
    address: str
    user: str | None

    def command(self, options: Sequence[str] = ()) -> list[str]:
        # ssh takes the first value that it is given, so `options` win.
        return [self.program, *options, *self.arguments, "--", self.address]


def settings(command: Sequence[str]) -> dict[str, str]:
    """Return what ssh makes of a command line and its own configuration."""
    lines = process.attempt(["ssh", "-G", *command[1:]], cwd=".").stdout.splitlines()
    return {name: value for name, _, value in (line.partition(" ") for line in lines)}


def alias_option(host: Host, target: SshTarget) -> list[str]:
    """Return the option that names the guest's key. A key known by its address counts until `refile` has moved it."""
    if not (filed := _Filed.of(host, target)) or (filed.by_address() and not filed.by_guest()):
        return []
    return [f"-oHostKeyAlias={filed.alias}"]


def forget(host: Host, target: SshTarget) -> list[str]:
    """Forget the key of a guest that is to be created, and return the options that file its new key."""
    if not (filed := _Filed.of(host, target)):
        return []
    for path in filed.files:
        if _found(filed.alias, [path]):
            process.output(["ssh-keygen", "-R", filed.alias, "-f", path], cwd=".")
    return [f"-oHostKeyAlias={filed.alias}", "-oControlPath=none"]


def refile(host: Host, target: SshTarget) -> None:
    """File the key under the guest's name. Call it after a login that the key on file has vouched for."""
    if (filed := _Filed.of(host, target)) and not filed.by_guest():
        keys = [line.split(maxsplit=1)[1] for line in filed.by_address() if not line.startswith("@")]
        if keys:
            with filed.files[0].open("a") as known_hosts:
                known_hosts.write("".join(f"\n{filed.alias} {key}" for key in keys) + "\n")


def changed_key(ssh_said: str) -> str | None:
    """Return our message, if ssh refused a host because its key has changed."""
    if "HOST IDENTIFICATION HAS CHANGED" not in ssh_said:
        return None
    known_hosts = re.search(r"Offending \S+ key in (.+):\d+", ssh_said)
    name = re.search(r"Host key for (\S+) has changed", ssh_said)
    forget = ["ssh-keygen", *(["-f", known_hosts[1]] if known_hosts else []), "-R", name[1] if name else "HOST"]
    return (
        "Its SSH host key has changed, so this may be another machine. Nothing was sent to it. "
        f"If you replaced the machine yourself, run:\n{shlex.join(forget)}"
    )


@dataclass(frozen=True)
class _Filed:
    alias: str
    address: str
    files: list[Path]

    @classmethod
    def of(cls, host: Host, target: SshTarget) -> "_Filed | None":
        if not (host.lxc and host.is_by_ssh):
            return None
        found = settings(target.command())
        if "hostkeyalias" in found or "userknownhostsfile" not in found:  # the user has a way of their own
            return None
        address = found["hostname"] if found["port"] == "22" else f"[{found['hostname']}]:{found['port']}"
        paths = [Path(each).expanduser() for each in re.split(r" (?=[/~])", found["userknownhostsfile"])]
        return cls(f"{host.name}.ct{host.lxc.vmid}.hermes-host", address, paths)

    def by_guest(self) -> list[str]:
        return [line for line in _found(self.alias, self.files) if not line.startswith("@")]

    def by_address(self) -> list[str]:
        return _found(self.address, self.files)


def _found(name: str, files: list[Path]) -> list[str]:
    outputs = (process.attempt(["ssh-keygen", "-F", name, "-f", path], cwd=".").stdout for path in files)
    return [line for output in outputs for line in output.splitlines() if not line.startswith("#")]
