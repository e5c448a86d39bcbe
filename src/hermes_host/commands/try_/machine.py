"""What this machine needs before it can boot a container."""

import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from hermesctl.base import process
from hermesctl.base.errors import Failure

# Each package, with something that shows it is there.
_NEEDED = {
    "debian-archive-keyring": "/usr/share/keyrings/debian-archive-keyring.gpg",
    "lxc": "lxc-start",
    "mmdebstrap": "mmdebstrap",
    "nftables": "nft",
    "openssh-client": "ssh",
    "slirp4netns": "slirp4netns",
    "uidmap": "newuidmap",
}


def require_root_on_linux() -> None:
    if sys.platform != "linux":
        raise Failure("try needs Linux, to boot a container.")
    if os.geteuid() != 0:
        raise Failure(f"try needs root, to boot a container.\nRun: sudo {Path(sys.argv[0]).absolute()} try")


def prepare(progress: Callable[[str], None]) -> None:
    missing = [name for name, sign in _NEEDED.items() if not (shutil.which(sign) or Path("/", sign).is_file())]
    if not missing:
        return
    if not shutil.which("apt-get"):
        raise Failure(f"This is not Debian or Ubuntu.\nInstall the equivalents of: {', '.join(missing)}.")
    progress(f"Install {', '.join(missing)} on this machine")
    # LXC's bridge service would change this machine's firewall and routes. It is neither started nor left enabled.
    quietly = {"DEBIAN_FRONTEND": "noninteractive", "SYSTEMD_OFFLINE": "1"}
    process.output(["apt-get", "update"])
    process.output(["apt-get", "install", "--yes", "--no-install-recommends", *missing], env=quietly)
    if "lxc" in missing and shutil.which("systemctl"):
        process.attempt(["systemctl", "disable", "lxc-net.service"])
