"""Files that are made once, and then lie under the containers whose tests are not about making them."""

import os
import shutil
from pathlib import Path

from hermes_host.commands.try_ import image
from hermes_host.commands.try_.container import Container
from hermesctl.base import files

_BYTECODE = image.CACHE / "shared/bytecode"
_SITECUSTOMIZE = Path(__file__).with_name("guest") / "sitecustomize.py"
_BASE = "curl git python3-dotenv python3-venv python3-yaml"
_TOOLS = ("ansible-core", "chromium", "curl", "ffmpeg", "git", "npm")
_APT = "DEBIAN_FRONTEND=noninteractive apt-get --quiet --yes --no-install-recommends --option=Acquire::Retries=3"
_UPDATE = f"{_APT} update --error-on=any --option=Acquire::Languages=none"
# What these need, without themselves: a converge still has to install each, and its removal leaves the rest.
_NEEDED_BY = rf"""{_UPDATE}; printf '%s\n' "$@" >/run/tools
needed=$({_APT} --print-uris install "$@" | sed -n "s/^'[^ ]*' \([^_]*\)_.*/\1/p" | grep -vxFf /run/tools)
{_APT} install $needed $(sed s/$/-/ /run/tools)"""
# Each container makes its own keys and id.
_FORGET = "rm -rf /var/cache/apt/archives/*.deb /etc/ssh/ssh_host_* /var/log/journal/*; : >/etc/machine-id"


class Sharing(Container):
    """A container that shares compiled Python with the others. See guest/sitecustomize.py."""

    def create(self, **choices):
        super().create(**choices)
        self.put("/etc/python3.13/sitecustomize.py", _SITECUSTOMIZE.read_bytes())

    def start(self):
        _BYTECODE.parent.mkdir(0o700, exist_ok=True)  # which keeps this machine's users out
        os.chown(_BYTECODE.parent, image.FIRST_ID, image.FIRST_ID)
        _BYTECODE.mkdir(exist_ok=True)
        _BYTECODE.chmod(0o777)
        config, line = self.folder / "config", f"lxc.mount.entry = {_BYTECODE} srv/bytecode none bind,create=dir 0 0\n"
        config.write_text(config.read_text().replace(line, "") + line)
        super().start()


def layer(name, below, inputs, fill):
    """Gives the overlay's lower folders: `below`, and on top of them what `fill` does to a container."""
    folder = image.CACHE / name
    made = folder / files.digest([below, inputs])[:12]
    with files.locked(image.CACHE / f"{name}.lock", wait=1800):
        if not made.exists():
            shutil.rmtree(folder, ignore_errors=True)  # those of other inputs
            container = Sharing(name)
            try:
                container.remove()
                container.create(offline=True, layers=below)
                fill(container)
                container.stop()
                folder.mkdir()
                files.sync_file_system(folder)
                (container.folder / "changes").rename(made)
            finally:
                container.remove()
    return f"{made}:{below}"


def with_base_packages():
    return _with_packages("base-packages", f"{_UPDATE}; {_APT} install {_BASE}")


def with_libraries():
    """For a host that gets all the tools, which need some 600 packages."""
    return _with_packages("libraries", _NEEDED_BY, *_TOOLS)


def _with_packages(name, script, *arguments):
    def install(container):
        container.run("sh", "-ec", script, "sh", *arguments)
        container.run("sh", "-ec", _FORGET)

    return layer(name, str(image.ensure(print)), [script, arguments], install)
