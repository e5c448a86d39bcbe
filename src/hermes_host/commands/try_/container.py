"""An unprivileged LXC container like a Proxmox guest: an overlay on the image, with systemd and sshd."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from hermes_host.commands.try_ import image, machine, network
from hermesctl.base import files, process
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data

FOLDER = image.CACHE / "containers"

_CONFIG = """\
lxc.include = /usr/share/lxc/config/common.conf
lxc.include = /usr/share/lxc/config/userns.conf
lxc.uts.name = {name}
lxc.rootfs.path = dir:{folder}/rootfs
lxc.idmap = u 0 {first_id} 65536
lxc.idmap = g 0 {first_id} 65536
lxc.cgroup.relative = 1
lxc.net.0.type = empty
lxc.tty.max = 0
lxc.apparmor.profile = unconfined
lxc.mount.auto = proc:mixed sys:mixed cgroup:rw:force
# What nesting=1 does on Proxmox. systemd's sandboxing and Chromium's need it.
lxc.mount.entry = proc dev/.lxc/proc proc create=dir,optional 0 0
lxc.mount.entry = sys dev/.lxc/sys sysfs create=dir,optional 0 0
"""

_SSH_CONFIG = """\
Host {name}
  HostName 127.0.0.1
  Port {port}
  User root
  IdentityFile {folder}/key
  IdentitiesOnly yes
  HostKeyAlias {name}
  UserKnownHostsFile {folder}/known_hosts
"""


class Container:
    is_volatile = True  # It is thrown away, so nothing in it waits for the disk.

    def __init__(self, name: str) -> None:
        self.name = name
        self.folder = FOLDER / name
        self.ssh_config = self.folder / "ssh_config"

    def create(self, *, offline: bool, progress: Callable[[str], None] = lambda _: None, layers: str = "") -> None:
        """Create and boot the container.

        With `offline`, only root and the package installers can reach anything outside it. `layers` replace the image.
        """
        machine.prepare(progress)
        lower = layers or image.ensure(progress)
        progress("Boot the container")
        for name in ("changes", "work", "rootfs"):
            (self.folder / name).mkdir(parents=True)
        os.chown(self.folder / "changes", image.FIRST_ID, image.FIRST_ID)
        (self.folder / "ids").write_text(f"root:{image.FIRST_ID}:65536\n")
        (self.folder / "config").write_text(_CONFIG.format(name=self.name, folder=self.folder, first_id=image.FIRST_ID))
        settings = {"image": str(lower), "offline": offline, "volatile": self.is_volatile}
        files.write_record(self.folder / "container.json", settings)
        process.output(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.folder / "key"])
        self.start()
        self.put("/root/.ssh/authorized_keys", (self.folder / "key.pub").read_bytes())
        host_key = self.run("cat", "/etc/ssh/ssh_host_ed25519_key.pub")
        (self.folder / "known_hosts").write_text(f"{self.name} {host_key}")

    def start(self) -> None:
        settings = files.read_record(self.folder / "container.json")
        overlay = f"lowerdir={settings['image']}{',volatile' if settings.get('volatile') else ''}"
        self._cgroup.mkdir(exist_ok=True)
        with (self.folder / "boot.log").open("w") as log:
            boot = subprocess.Popen(
                ["sh", Path(__file__).with_name("boot.sh"), self.folder, self._cgroup, overlay],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

        def is_up() -> bool:
            if boot.poll() is not None:
                log = process.last_lines((self.folder / "boot.log").read_text())
                raise Failure(f"The container did not boot. It needs user namespaces and overlayfs.\n{log}")
            return self.is_running() and self.attempt("test", "-S", "/run/systemd/private").returncode == 0

        process.wait_for(is_up, 60, "the container to boot")
        if settings["offline"]:
            network.cut_off_users(self.init_pid)
        port = network.connect(self.init_pid, self.folder, self._cgroup)
        self.ssh_config.write_text(_SSH_CONFIG.format(name=self.name, port=port, folder=self.folder))
        process.wait_for(lambda: self.attempt("systemctl", "is-active", "ssh").returncode == 0, 60, "sshd")

    def stop(self, *, cleanly: bool = True) -> None:
        if not self._cgroup.exists():
            return
        if cleanly:
            process.attempt(["lxc-stop", "--lxcpath", FOLDER, "--name", self.name, "--timeout=90"])
        (self._cgroup / "cgroup.kill").write_text("1")
        events = self._cgroup / "cgroup.events"
        process.wait_for(lambda: "populated 0" in events.read_text(), 60, "the container to stop")
        for folder, _, _ in os.walk(self._cgroup, topdown=False):
            Path(folder).rmdir()

    def remove(self) -> None:
        self.stop(cleanly=False)
        shutil.rmtree(self.folder, ignore_errors=True)

    def is_running(self) -> bool:
        return self.folder.exists() and self.init_pid != 0

    @property
    def init_pid(self) -> int:
        """Return the id of the container's systemd, or 0. `lxc-info` is slow, and knows only its own network's."""
        for group in ("init.scope", "."):  # systemd moves itself as it starts
            with suppress(OSError):
                for pid in (self._cgroup / f"lxc.payload.{self.name}" / group / "cgroup.procs").read_text().split():
                    if re.search(r"(?m)^NSpid:.*\t1$", Path("/proc", pid, "status").read_text()):
                        return int(pid)
        return 0

    def entering(self) -> list[str]:
        """Return the start of a command line that runs as the container's root, without SSH."""
        environment = ["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin", "HOME=/root", "LANG=C.UTF-8"]
        return ["nsenter", f"--target={self.init_pid}", "--all", "env", "--ignore-environment", *environment]

    def attempt(self, *command: str) -> subprocess.CompletedProcess[str]:
        return process.attempt([*self.entering(), *command])

    def run(self, *command: str) -> str:
        return process.output([*self.entering(), *command])

    def put(self, path: str, content: bytes, mode: int = 0o644) -> None:
        script = f'mkdir -p "${{0%/*}}" && cat >"$0" && chmod {mode:o} "$0"'
        subprocess.run([*self.entering(), "sh", "-c", script, path], input=content, check=True)

    def ssh(self) -> list[str]:
        return ["ssh", "-F", str(self.ssh_config), self.name]

    def connection(self) -> Data:
        """Return Ansible variables that lead here, whatever an inventory says about reaching its host."""
        return {
            "ansible_connection": "ssh",
            **dict.fromkeys(("ansible_host", "ansible_ssh_host"), self.name),
            **dict.fromkeys(("ansible_user", "ansible_ssh_user"), "root"),
            **dict.fromkeys(("ansible_port", "ansible_ssh_port", "ansible_password", "ansible_ssh_pass"), None),
            **dict.fromkeys(("ansible_ssh_extra_args", "ansible_sftp_extra_args", "ansible_scp_extra_args"), ""),
            "ansible_ssh_args": "-o ControlMaster=auto -o ControlPersist=60s",
            "ansible_ssh_common_args": shlex.join(["-F", str(self.ssh_config)]),
        }

    @cached_property
    def _cgroup(self) -> Path:
        mounts = process.attempt(["findmnt", "--noheadings", "--types=cgroup2", "--output=TARGET"]).stdout.split()
        if not mounts:
            raise Failure("This machine has no cgroup v2 tree, which the container's systemd needs.")
        return Path(mounts[0], f"hermes-host-{self.name}")
