"""Our commands against a real sshd whose key changes, and `up` against what plain ansible-playbook does."""

import pytest

from hermes_host.commands.trial.container import Container
from support import tools
from support.declare import lean

pytestmark = pytest.mark.slow

# What people put into their set-ups to silence the check, and the ways in which only Ansible finds the host.
LAX = {
    "nothing": ("", {}),
    "ansible.cfg": ("host_key_checking = false", {}),
    "variable": ("", {"ansible_host_key_checking": False}),
    "ssh option": ("", {"ansible_ssh_extra_args": "-o StrictHostKeyChecking=no"}),
    "only Ansible knows the way": (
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
        container.run("sed", "-i", "s/13/12/", "/usr/lib/os-release")  # so that a run which gets in ends at the survey
        yield container
    finally:
        container.remove()


@pytest.fixture
def hermes_host(container, tmp_path):
    def run(*command, defaults="", **variables):
        lines = [line.split() for line in container.ssh_config.read_text().splitlines()[1:]]
        way = " ".join(f"-o {name}={value}" for name, value in lines)
        own = {name: each.format(way=way) if isinstance(each, str) else each for name, each in variables.items()}
        reached = container.connection() | {"ansible_ssh_args": "-C"} | own
        tools.write_inventory(tmp_path / "inventory/hosts.yaml", hermes=lean() | reached)
        (tmp_path / "ansible.cfg").write_text(f"[defaults]\n{defaults}\n")
        return tools.attempt("hermes-host", *command, cwd=tmp_path, timeout=60)

    (container.folder / "known_hosts").write_text("")
    return run


def logins(container):
    return container.run("sh", "-c", "journalctl --sync; journalctl -u ssh").count("Accepted publickey")


@pytest.mark.parametrize(("defaults", "variables"), LAX.values(), ids=LAX)
def test_up_accepts_a_new_key_and_a_changed_one_stops_every_command(container, hermes_host, defaults, variables):
    assert "needs Debian 13" in hermes_host("up", "--yes", defaults=defaults, **variables).stderr
    container.run("sh", "-ec", "rm /etc/ssh/ssh_host_*; systemctl restart ssh")
    before = logins(container)
    for command in ("up --yes", "status", "audit", "ssh hermes true"):
        result = hermes_host(*command.split(), defaults=defaults, **variables)
        assert result.returncode != 0
        assert "has changed" in result.output or (command != "up --yes" and "ansible_ssh_args" in variables)
    assert logins(container) == before

    tools.run("sh", "-c", hermes_host("up", "--yes", defaults=defaults, **variables).stderr.splitlines()[-1])
    assert "needs Debian 13" in hermes_host("up", "--yes", defaults=defaults, **variables).stderr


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
    assert list(tmp_path.glob("facts/*hermes"))
