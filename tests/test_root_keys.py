"""`lxc.ssh_keys` after the container's creation."""

import os

import pytest

from hermesctl.base import files
from hermesctl.base.errors import Failure
from hermesctl.contract import layout, tasks
from support import declare, tools

pytestmark = pytest.mark.usefixtures("root")
FILE = "/root/.ssh/authorized_keys"


@pytest.fixture
def keys(tmp_path):
    for name in ("mine", "theirs", "new"):
        tools.run("ssh-keygen", "-qt", "ed25519", "-N", "", "-C", name, "-f", tmp_path / name)
    return [(tmp_path / f"{name}.pub").read_text().strip() for name in ("mine", "theirs", "new")]


def task(*declared, inbound=None, **more):
    return tasks.Sshd(inbound=inbound, settings="", root_keys=list(declared), **more)


def login(key, user="root"):
    fingerprint = tools.run("ssh-keygen", "-lf", "-", stdin=key).split()[1]
    return f"Accepted publickey for {user} from ::1 port 1 ssh2: ED25519 {fingerprint}\n"


def test_the_list_reaches_the_host_only_with_an_lxc_block(keys):
    lxc = {"node": "corvus", "vmid": 209, "ip": "dhcp", "ssh_keys": keys}
    state = declare.desired_state(declare.parse(declare.settings() | {"lxc": lxc})[0])[0]
    assert (state.access.root_keys, declare.desired().access.root_keys) == (keys, None)


def test_a_key_is_added_and_removed_and_every_other_line_stays(machine, keys):
    mine, theirs, new = keys
    others = f'# {theirs}\r\nssh-rsa AAAA Jos\xe9\nfrom="192.0.2.7" {mine} renamed'.encode("latin-1")
    files.write(layout.ROOTS_KEYS, f"{theirs}\n".encode() + others)
    assert machine.converge(task(mine, theirs)).said == []
    run = machine.converge(task(mine, new))
    assert run.said == [f"add keys to and remove keys from {FILE}"]
    assert (run.changes[0].before.split()[-1], run.changes[0].after.split()[-1]) == ("theirs", "new")
    assert layout.ROOTS_KEYS.read_bytes() == others + f"\n{new}\n".encode()
    assert machine.is_settled(task(mine, new))

    files.write(layout.ROOTS_KEYS, f"{mine}\n{new}\nrestrict {theirs} again\n")
    assert machine.converge(task(mine, new)).said == [f"remove keys from {FILE}"]
    assert machine.converge(tasks.Sshd(inbound=None, settings="")).said == []
    machine.converge(task())
    assert layout.ROOTS_KEYS.read_text() == ""


def test_a_key_from_the_creation_goes_though_the_host_has_no_record_of_it(machine, keys):
    mine, theirs, by_hand = keys
    files.write(layout.ROOTS_KEYS, "\n".join(keys))
    assert machine.converge(task(mine)).said == []
    machine.converge(task(mine, former_root_keys=[theirs, f"{mine} under its old comment"]))
    assert layout.ROOTS_KEYS.read_text() == f"{mine}\n{by_hand}\n"


@pytest.mark.parametrize("damage", ["", '{"schema": 1, "ke', None])
def test_a_lost_ledger_keeps_no_key_that_the_last_run_declared(machine, keys, damage):
    machine.converge(task(*keys))
    (ledger := layout.STATE / "root-keys.json").unlink()
    if damage is not None:
        ledger.write_text(damage)
    machine.converge(task(keys[0]))
    assert (layout.ROOTS_KEYS.read_text(), machine.is_settled(task(keys[0]))) == (f"{keys[0]}\n", True)


def test_the_key_of_this_run_stays_until_another_is_used(machine, keys):
    mine, theirs, new = keys
    machine.converge(task(mine, theirs))
    # Someone else has logged in since this run did.
    machine.facts["journalctl --identifier"] = lambda line: login(mine if f"_PID={os.getppid()}" in line else theirs)
    with pytest.raises(Failure, match="may have logged in with that key"):
        machine.apply(task(new), is_by_ssh=True)
    assert layout.ROOTS_KEYS.read_text() == f"{mine}\n{new}\n"
    machine.facts["journalctl --identifier"] = 1
    with pytest.raises(Failure, match="may have logged in with that key"):
        machine.apply(task(new), is_by_ssh=True)

    machine.facts["journalctl --identifier"] = login(mine)
    assert machine.apply(task(new, inbound=[mine]), check=True, is_by_ssh=True).said[-1] == f"remove keys from {FILE}"
    machine.facts["journalctl --identifier"] = login(mine, "ops")
    assert machine.apply(task(new), check=True, is_by_ssh=True).said == [f"remove keys from {FILE}"]
    machine.facts["journalctl --identifier"] = login(new)
    machine.converge(task(new), is_by_ssh=True)
    assert layout.ROOTS_KEYS.read_text() == f"{new}\n"


def test_a_removed_key_goes_from_the_other_file_that_sshd_reads(machine, keys):
    mine, theirs, by_hand = keys
    machine.converge(task(mine, theirs))
    (second := layout.ROOTS_KEYS.with_name("authorized_keys2")).write_text(f"{theirs}\n{by_hand}\n")
    machine.converge(task(mine))
    assert (layout.ROOTS_KEYS.read_text(), second.read_text()) == (f"{mine}\n", f"{by_hand}\n")


def test_inbound_stays_while_only_it_has_the_key_of_this_run(machine, keys):
    mine, theirs, _ = keys
    machine.converge(task(theirs))
    files.write(layout.SSHD_CONFIG, "authenticationmethods publickey\n")
    machine.facts["journalctl --identifier"] = login(mine)
    with pytest.raises(Failure, match="you would be locked out"):
        machine.apply(task(theirs), is_by_ssh=True)
    assert layout.SSHD_CONFIG.exists()
    machine.apply(task(theirs, mine), is_by_ssh=True)
    assert (layout.SSHD_CONFIG.exists(), mine in layout.ROOTS_KEYS.read_text()) == (False, True)
