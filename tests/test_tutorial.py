"""The tutorial as typed: from `init`, through OpenTofu and the real provider, to a container whose agent answers."""

import os
import pty
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from fakepve import pytest_plugin

from hermes_host.commands.try_ import services
from hermes_host.commands.try_.fake_services import OWNER
from hermes_host.declaration.pins import releases
from hermesctl.base import files
from support import findings, fixtures, manual, pki, provider, scenario, tools, upstream
from support.booting import NODE_ADDRESS, BootingCluster
from support.lab import Lab
from support.proxmox import AS_DECLARED

pytestmark = [pytest.mark.slow, pytest.mark.later]

SERVICES = ("api.telegram.org", "openrouter.ai")
SECRETS = {"sk-or-...": "sk-or-router-secret-1", "100000000:AAE...": "100000000:bot-secret-1"}
# What differs from one run to the next.
_CHANCE = r"\[\d+:\d\d\]|\d{4}-\d\d-\d\d [\d:]{8}, \d+ s ago|(?<=ssh-ed25519 )AAAAC3Nz\S+|(?<=the bot )\w+_bot"


def comparable(text):
    """`status` names the stand-in for upstream's commit in place of the release, which also widens its column."""
    text = text.replace(upstream.commit(releases.FOR_A_NEW_HOST)[:12], releases.FOR_A_NEW_HOST)
    return re.sub(" +", " ", re.sub(_CHANCE, "", text))


class Shell:
    """The owner's terminal. It has the variables that they have exported, and stays in the folder that they chose."""

    def __init__(self, folder, env):
        self.folder, self.env, self.printed = folder, env, ""

    def type(self, line, answer=""):
        if line.startswith("cd "):
            self.folder /= line.split()[1]
            return ""
        if exported := re.fullmatch(r"export (\w+)='?(.*?)'?", line):
            self.env[exported[1]] = exported[2]
            return ""
        keyboard, terminal = pty.openpty()
        os.write(keyboard, answer.encode())
        result = tools.attempt("sh", "-c", f"exec <{os.ttyname(terminal)} 2>&1; {line}", cwd=self.folder, env=self.env)
        for each in (keyboard, terminal):
            os.close(each)
        self.status, self.printed = result.returncode, self.printed + result.stdout
        return result.stdout

    def follow(self, session, status=0):
        """Type each line of a session in the manual. Each line that it shows must be printed, in that order."""
        printed = ""
        for typed, *shown in (part.splitlines() for part in re.split(r"(?m)^\$ ", session)[1:]):
            output = self.type(typed, "y\n").replace("[y/N]: ", "[y/N]: y\n")
            lines = iter(comparable(output).splitlines())
            for line in (comparable(line) for line in shown if line != "..."):
                assert line in lines, f"{line!r} is not in:\n{output}"
            assert self.status == status, output
            printed += output
        return printed


@pytest.fixture
def cluster(root, tmp_path):
    def template(container):
        """Telegram and OpenRouter, at their own addresses and with a CA that only this container trusts."""
        scenario.furnish(container, has_ticks=True)
        upstream.serve(container)
        scenario.spare_npx(container)
        ca, *server = pki.issue(tmp_path / "services", *(f"DNS:{name}" for name in SERVICES))
        for path in server:
            container.put(f"/opt/tests/{path.name}", path.read_bytes())
        container.put("/usr/local/share/ca-certificates/services.crt", ca.read_bytes())
        container.run("sh", "-ec", f"update-ca-certificates; echo 127.0.0.1 {' '.join(SERVICES)} >> /etc/hosts")
        container.put(
            "/etc/systemd/system/front.service.d/port.conf", b"[Service]\nAmbientCapabilities=CAP_NET_BIND_SERVICE\n"
        )
        services.start(container, "front", "/opt/tests/tls_front.py")

    provider.environment(), upstream.commit(releases.FOR_A_NEW_HOST)  # these are built with the machine's network
    # As on a node, the CA has no key usage, which Python 3.13 would refuse by itself.
    ca, *server = pki.issue(tmp_path / "pve", f"IP:{NODE_ADDRESS}", ca_has_a_key_usage=False)
    with ThreadPoolExecutor(1) as outside:
        outside.submit(int).result()  # its thread starts now, in the machine's network
        with fixtures.own_network():
            serving = pytest_plugin._Serving(BootingCluster(outside, template), *server)
            serving.pve.ca = ca
            try:
                yield serving.pve
            finally:
                serving.stop()
                for container in serving.pve.containers.values():
                    container.remove()


@pytest.fixture
def shell(tmp_path):
    """With an SSH key and a known_hosts of its own."""
    tools.run("ssh-keygen", "-qt", "ed25519", "-N", "", "-C", "me", "-f", tmp_path / "id_ed25519")
    files.write(tmp_path / "config", f"IdentityFile {tmp_path}/id_ed25519\nUserKnownHostsFile {tmp_path}/known_hosts\n")
    files.write(tmp_path / "bin/ssh", f'#!/bin/sh\nexec {shutil.which("ssh")} -F {tmp_path}/config "$@"\n', 0o755)
    (home := tmp_path / "home").mkdir()
    path = f"{tmp_path}/bin:{tools.BIN}:{os.environ['PATH']}"
    return Shell(home, provider.environment() | {"PATH": path, "COLUMNS": 200})


def describe_the_agent(shell, public_key):
    """The inventory that the tutorial shows is the one that `init` writes, with the edits that it names."""
    shown, vault = manual.blocks("tutorial.md", "yaml")
    inventory = shell.folder / "inventory/hosts.yaml"
    written, edited = (
        yaml.safe_load(text)["hermes_hosts"]["hosts"]["hermes"] for text in (inventory.read_text(), shown)
    )
    differing = {name for name in written | edited if written.get(name) != edited.get(name)}
    assert differing == {"ansible_host", "lxc", "hermes_proxmox_ca", "hermes_chat"}
    assert (edited["hermes_version"], str(OWNER) in shown) == (releases.FOR_A_NEW_HOST, True)
    inventory.write_text(shown.replace("ssh-ed25519 AAAA me", public_key))

    # Upstream's commit and the vendors' archives cannot be had. Nothing else differs from the tutorial.
    without_vendors = {"hermes_tools": edited["hermes_tools"] | {"tofu": False, "fj": False, "tirith": False}}
    stand_ins = upstream.declared(releases.FOR_A_NEW_HOST) | without_vendors
    files.write(shell.folder / "inventory/host_vars/hermes.yaml", yaml.safe_dump(stand_ins))

    for placeholder, value in SECRETS.items():
        vault = vault.replace(placeholder, value)
    (filled_in := shell.folder.parent / "typed").write_text(vault)
    shell.env["EDITOR"] = f"cp {filled_in}"


def test_from_nothing_to_a_chatting_agent_and_its_second_day(cluster, shell, tmp_path):
    init, validate, first_plan, second_plan, up, status = manual.blocks("tutorial.md", "console")
    _, copy_the_ca, edit_the_vault, on_the_node, exports = manual.blocks("tutorial.md", "sh")
    public_key = (tmp_path / "id_ed25519.pub").read_text().strip()

    shell.follow(init)
    describe_the_agent(shell, public_key)
    shell.type(
        copy_the_ca.replace("scp root@corvus.example:/etc/pve/pve-root-ca.pem ", f"cp {cluster.ca} ").strip()
        + "pve-root-ca.pem"
    )
    shell.type(edit_the_vault)
    assert "warning" not in shell.follow(validate)

    cluster.take_all_rights()
    cluster.apitokens.clear()
    cluster.pveum(on_the_node)
    [token_secret] = cluster.apitokens.values()
    for line in exports.replace("corvus.example", NODE_ADDRESS).replace("SECRET", token_secret).splitlines():
        shell.type(line)
    cluster.pveum(shell.follow(first_plan, status=1))
    shell.follow(second_plan)
    assert cluster.containers == {}
    shell.follow(up)

    lab = Lab("upgrade", tmp_path, cluster.containers[209].name)
    assert (lab.sh("hostname"), lab.sh("cat /root/.ssh/authorized_keys")) == ("hermes", public_key)
    assert "model deepseek/deepseek-v4-pro. You said: good morning" in lab.ask("good morning")
    assert lab.control("model/calls")[-1]["key"] == SECRETS["sk-or-..."]
    shell.follow(status)
    assert releases.FOR_A_NEW_HOST in lab.sh("hermes --version")
    assert findings.notable(lab.sh("hermesctl audit --json --deep")) == []
    assert lab.sh("systemctl is-active apt-daily-upgrade.timer") == "active"
    assert lab.exposure() <= 1.8, "this host has no browser"

    def change(setting):
        inventory = shell.folder / "inventory/hosts.yaml"
        inventory.write_text(inventory.read_text().replace("ip: dhcp,", f"ip: dhcp, {setting},"))
        said = shell.type("hermes-host up --yes")
        assert (shell.status, "The audit passes" in said) == (0, True), said
        return said

    started = lab.container.init_pid, lab.unit("InvocationID")
    assert "hermes: update the container (disk.size 20 -> 30)\n" in change("disk: 30")
    assert "size=30G" in cluster.ct(209).config["rootfs"]
    assert (lab.container.init_pid, lab.unit("InvocationID")) == started
    assert "This reboots the guest" in change("memory: 8192")
    assert lab.container.init_pid != started[0]
    assert "You said: after the reboot" in lab.ask("after the reboot")
    assert shell.type("hermes-host plan 2>/dev/null") == AS_DECLARED
    nothing = "hermes: nothing to change. The gateway would keep running.\n"
    assert shell.type("hermes-host diff 2>/dev/null") == nothing

    committed = shell.type("git init -q && git add -A && git diff --cached")
    assert ("inventory/hosts.tfstate" in committed, "b/.vault-password" in committed) == (True, False)

    refusal = shell.type("hermes-host retire hermes --yes")
    assert (shell.status, "It has no backups" in refusal, lab.unit("ActiveState")) == (1, True, "active"), refusal
    said = shell.type("hermes-host retire hermes --without-backup", "y\n")
    assert (shell.status, cluster.cts, lab.container.folder.exists()) == (0, [], False), said
    assert ("Stopped the agent." in said, "TELEGRAM_BOT_TOKEN: with /revoke" in said) == (True, True), said
    assert "ct209" not in (tmp_path / "known_hosts").read_text()
    assert [each for each in (*SECRETS.values(), token_secret) if each in shell.printed] == []
