"""The container's root file system: minimal Debian 13, with no sudo, git or curl. It is built once."""

import os
import shutil
import stat
from collections.abc import Callable
from pathlib import Path

from hermesctl.base import files, process

CACHE = Path("/var/cache/hermes-host")
FIRST_ID = 100_000  # the container's root, as this machine sees it

_PACKAGES = ("ca-certificates", "dbus", "iproute2", "openssh-server", "python3", "systemd", "systemd-sysv")
_MASKED = (
    "apt-daily.timer",
    "apt-daily-upgrade.timer",
    # These cannot work without privileges, and would leave the system "degraded".
    "sys-kernel-config.mount",
    "sys-kernel-debug.mount",
    "systemd-modules-load.service",
)
_FILES = {
    "etc/machine-id": "",
    "etc/hosts": "127.0.0.1 localhost\n::1 localhost\n",
    "etc/resolv.conf": "nameserver 10.0.2.3\n",  # slirp4netns' forwarder
    "etc/dpkg/dpkg.cfg.d/throw-away": "force-unsafe-io\n",
    "etc/systemd/system/ssh.service.d/own-keys.conf": "[Service]\nExecStartPre=\nExecStartPre=/usr/bin/ssh-keygen -A\n",
}
_LOCAL_CERTIFICATES = "usr/local/share/ca-certificates"


def ensure(progress: Callable[[str], None]) -> Path:
    # Behind a proxy or a private CA, the container needs the same trust as this machine.
    certificates = {path.name: path.read_text() for path in sorted(Path("/", _LOCAL_CERTIFICATES).rglob("*.crt"))}
    contents = _FILES | {f"{_LOCAL_CERTIFICATES}/{name}": text for name, text in certificates.items()}
    image = CACHE / f"debian-13-{files.digest([_PACKAGES, _MASKED, contents])[:12]}"
    with files.locked(CACHE / "lock", wait=900):
        if not image.exists():
            progress("Build a Debian 13 image (first time only)")
            draft = CACHE / "unfinished"
            shutil.rmtree(draft, ignore_errors=True)
            try:
                _build(draft, contents)
                files.sync_file_system(draft)
                draft.rename(image)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
    return image


def _build(root: Path, contents: dict[str, str]) -> None:
    apt_settings = process.output(["apt-config", "dump", "Acquire::Check-Valid-Until", "Acquire::Check-Date"])
    options = [f"--include={','.join(_PACKAGES)}", *(f"--aptopt={line}" for line in apt_settings.splitlines())]
    own_mounts = ["unshare", "--mount", "--propagation=private"]
    process.output([*own_mounts, "mmdebstrap", "--mode=root", "--variant=minbase", *options, "trixie", root])
    for pattern in ("etc/ssh/ssh_host_*", "etc/hostname", "etc/resolv.conf", "var/lib/dbus/machine-id"):
        for path in root.glob(pattern):
            path.unlink()
    for name, text in contents.items():
        files.write(root / name, text, 0o644)
    for unit in _MASKED:
        (root / "etc/systemd/system" / unit).symlink_to("/dev/null")
    process.output(["chroot", root, "/usr/sbin/update-ca-certificates"])
    _shift_owners(root)


def _shift_owners(root: Path) -> None:
    below = (Path(folder, name) for folder, folders, names in os.walk(root) for name in folders + names)
    for path in (root, *below):
        found = path.lstat()
        if found.st_uid < FIRST_ID:  # a second link to a file finds it shifted already
            os.lchown(path, found.st_uid + FIRST_ID, found.st_gid + FIRST_ID)
            if not path.is_symlink():
                path.chmod(stat.S_IMODE(found.st_mode))  # chown clears setuid
