"""Fixtures for OpenTofu and the cluster."""

import pytest
from fakepve import pytest_plugin

from hermesctl.base import files
from support import provider as real_provider
from support import tools
from support.cluster import SECRET, TOKEN, Cluster

AS_DECLARED = "The containers are as declared.\n"


def provider_environment():
    login = {"PROXMOX_VE_ENDPOINT": "https://127.0.0.1:1/", "PROXMOX_VE_API_TOKEN": f"{TOKEN}={SECRET}"}
    return real_provider.environment() | login


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "provider" in item.fixturenames and not item.get_closest_marker("slow"):
            item.add_marker("provider")


@pytest.fixture(scope="session")
def provider():
    return provider_environment()


@pytest.fixture
def cluster(provider, _fakepve_pki):
    """Two nodes. `env` leads there."""
    serving = pytest_plugin._Serving(Cluster(), *_fakepve_pki)
    serving.pve.env = provider | {"PROXMOX_VE_ENDPOINT": serving.pve.url}
    yield serving.pve
    serving.stop()


@pytest.fixture
def owner(tmp_path, cluster, fakepve_cafile):
    return Owner(tmp_path, cluster, fakepve_cafile)


class Owner:
    """At the workstation. Their ssh notes its arguments and lets nobody in, so `up` ends after the apply."""

    def __init__(self, folder, cluster, ca_file):
        self.folder, self.cluster, self.inventory = folder, cluster, folder / "inventory/hosts.yaml"
        self.lxc = {"node": "corvus", "vmid": 209, "ip": "dhcp", "ssh_keys": ["ssh-ed25519 AAAA me"]}
        self.host = {
            "hermes_models": [{"provider": "openai-codex", "model": "m"}],
            "hermes_proxmox_ca": ca_file,
            "ansible_ssh_executable": str(folder / "ssh"),
            "ansible_ssh_extra_args": f"-oUserKnownHostsFile={folder}/known_hosts",
        }
        log = f'echo "$@" | paste -sd " " >>{folder}/ssh.log'  # one line for each call, also for a whole script
        files.write(folder / "ssh", f'#!/bin/sh\n{log}\necho "sudo: not today" >&2\nexit 255\n', 0o755)

    def declare(self, host=None, **lxc):
        tools.write_inventory(self.inventory, hermes={"lxc": self.lxc | lxc} | self.host | (host or {}))

    def run(self, *command, env=None):
        result = tools.attempt(*command, cwd=self.folder, env=self.cluster.env | (env or {}))
        assert "Traceback" not in result.output
        assert SECRET not in result.output
        return result

    def plan(self, *options, host=None, env=None, **lxc):
        self.declare(host, **lxc)
        return self.run("hermes-host", "plan", *options, env=env)

    def up(self, **lxc):
        """The settings stay. Gives what was printed."""
        self.lxc |= lxc
        self.declare()
        said = self.run("hermes-host", "up", "--yes").output
        assert "cannot be reached: sudo: not today" in said, said
        return said

    def follow(self, printed):
        """Type the `tofu` lines that an error gives."""
        lines = [line for line in printed.splitlines() if line.startswith("    ") and "tofu -chdir" in line]
        result = self.run("sh", "-ec", "\n".join(lines))
        assert (bool(lines), result.returncode) == (True, 0), printed + result.output
