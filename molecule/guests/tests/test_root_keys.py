"""`lxc.ssh_keys`, with the real sshd and its journal."""

from support import tools

FILE = "/root/.ssh/authorized_keys"


def test_a_removed_key_loses_root_unless_this_run_uses_it(lab, tmp_path):
    tools.run("ssh-keygen", "-qt", "ed25519", "-N", "", "-f", tmp_path / "other")
    own, other = (path.read_text().strip() for path in (lab.container.folder / "key.pub", tmp_path / "other.pub"))
    lxc = lab.settings["lxc"] = {"node": "corvus", "vmid": 209, "ip": "dhcp", "ssh_keys": [own, other]}
    lab.converge(tags="access")
    assert lab.sh(f"cat {FILE}").splitlines() == [own, other]
    lxc["ssh_keys"] = []
    assert "may have logged in with that key" in lab.playbook(tags="access").text
    assert lab.sh(f"cat {FILE}") == own
    lxc["ssh_keys"] = [own]
    lab.converge(tags="access")
    lab.sh(f"echo '{other}' >> {FILE}")
    assert f"drift: A converge would remove keys from {FILE}." in lab.audit()
    lab.converge(tags="access")
    assert lab.sh(f"cat {FILE}") == own
