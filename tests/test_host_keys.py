"""Our commands against a real sshd whose key changes, and `up` against what plain ansible-playbook does."""

import re

import pytest

from hermes_host.commands.try_.container import Container
from support import tools
from support.declare import lean

pytestmark = pytest.mark.slow

# What people put into their set-ups to silence the check, and a way to the host that stands in ssh_args alone.
LAX = {
    "nothing": ("", {}),
    "ansible.cfg": ("host_key_checking = false", {}),
    "variable": ("", {"ansible_host_key_checking": False}),
    "ssh option": ("", {"ansible_ssh_extra_args": "-o StrictHostKeyChecking=no"}),
    "ssh_args": (
        "",
        {"ansible_ssh_common_args": "-F /dev/null -o ProxyCommand=false"}
        | {"ansible_ssh_args": "-o StrictHostKeyChecking=no -o ProxyCommand=none {way}"},
    ),
}


@pytest.fixture(scope="module")
def container(root):
    container = Container("keys")
    container.remove()
    try:
        container.create(offline=True)
        container.run(
            "sed", "-i", "s/13/12/", "/usr/lib/os-release"
        )  # so that a run which gets in ends at its first step
        yield container
    finally:
        container.remove()


@pytest.fixture
def hermes_host(container, tmp_path):
    def run(*command, defaults="", env=None, **variables):
        lines = [line.split() for line in container.ssh_config.read_text().splitlines()[1:]]
        way = " ".join(f"-o {name}={value}" for name, value in lines)
        own = {name: each.format(way=way) if isinstance(each, str) else each for name, each in variables.items()}
        reached = container.connection() | {"ansible_ssh_args": "-C"} | own
        tools.write_inventory(tmp_path / "inventory/hosts.yaml", hermes=lean() | reached)
        (tmp_path / "ansible.cfg").write_text(f"[defaults]\n{defaults}\n")
        return tools.attempt("hermes-host", *command, cwd=tmp_path, env=env, timeout=180)

    (container.folder / "known_hosts").write_text("")
    return run


def logins(container):
    return container.run("sh", "-c", "journalctl --sync; journalctl -u ssh").count("Accepted publickey")


@pytest.mark.parametrize(("defaults", "variables"), LAX.values(), ids=LAX)
def test_up_accepts_a_new_key_and_a_changed_one_stops_every_command(container, hermes_host, defaults, variables):
    assert "needs Debian 13" in hermes_host("up", "--yes", defaults=defaults, **variables).stderr
    container.run("sh", "-ec", "rm /etc/ssh/ssh_host_*; systemctl restart ssh")
    before, results = logins(container), {}
    for command in ("up --yes", "status", "audit", "ssh hermes true"):
        result = results[command] = hermes_host(*command.split(), defaults=defaults, **variables)
        assert result.returncode != 0
        assert "has changed" in result.output
    assert logins(container) == before

    tools.run("sh", "-c", results["up --yes"].stderr.splitlines()[-1])
    assert (container.folder / "known_hosts").read_text() == ""  # as at the start


def test_a_containers_key_passes_from_its_address_to_its_name(
    container, hermes_host, cluster, fakepve_cafile, tmp_path
):
    def says(*command):
        lxc = {"node": "corvus", "vmid": 209, "ip": "dhcp", "ssh_keys": ["ssh-ed25519 AAAA"]}
        own = {"hermes_proxmox_ca": str(fakepve_cafile), "ansible_ssh_common_args": f"-F {config}"}
        return hermes_host(*command, env=cluster.env, lxc=lxc, **own).output

    def new_key():
        container.run("sh", "-ec", "rm /etc/ssh/ssh_host_*; systemctl restart ssh")

    known_hosts = container.folder / "known_hosts"
    config = tmp_path / "ssh_config"
    config.write_text(re.sub(".*HostKeyAlias.*\n", "", container.ssh_config.read_text()))
    log_in = ("ssh", "-F", config, "-oStrictHostKeyChecking=accept-new", container.name, "true")
    tools.run(*log_in)
    by_address = known_hosts.read_text()
    new_key()  # so the address has had another guest
    assert "needs Debian 13" in says("up", "--yes")

    # As an earlier release has left it.
    known_hosts.write_text(by_address)
    assert "has changed" in says("ssh", "hermes", "true")
    known_hosts.write_text("")
    tools.run(*log_in)
    assert "needs Debian 13" in says("up", "--yes")
    assert "hermes.ct209.hermes-host " in known_hosts.read_text()
    new_key()
    assert says("up", "--yes").endswith("-R hermes.ct209.hermes-host\n")


def test_up_keeps_the_users_callbacks_and_fact_cache_and_waits_for_no_prompt(hermes_host, tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/mine.py").write_text(
        "from ansible.plugins.callback import CallbackBase\n"
        "class CallbackModule(CallbackBase):\n"
        "    def v2_playbook_on_stats(self, stats): open('called', 'w')\n"
    )
    defaults = "callback_plugins = own\nfact_caching = jsonfile\nfact_caching_connection = facts\nask_pass = true"
    assert "needs Debian 13" in hermes_host("up", "--yes", defaults=defaults).stderr
    assert (tmp_path / "called").exists()
    assert list((tmp_path / "facts").iterdir()) == []  # the cache has made its folder, and a run sets no fact
