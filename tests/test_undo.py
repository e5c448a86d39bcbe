"""A node's snapshots, its log of sudo, and `undo`, with a double of `pct`. test_through_the_node.py has real sudo."""

import gzip
import json
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import yaml
from click.testing import CliRunner

from hermes_host import cli
from hermes_host.commands import nodes
from hermes_host.inventory import fleet
from hermes_host.proxmox import grant, guest_snapshots
from hermesctl.base.errors import Failure
from support import declare, tools
from support.nodes import CONFIG, Node

KEY = "ssh-ed25519 AAAA hermes"
OLD, MIDDLE, NEW = (f"hermes-undo-2020010{day}-000000" for day in (1, 2, 3))
SECRET = "it's-" + "f00dfeed" * 2


@pytest.fixture
def node(tmp_path, monkeypatch):
    node = Node(tmp_path / "node", monkeypatch)
    monkeypatch.setattr(nodes, "inspect", SimpleNamespace(getsource=node.source_of))
    return node


@pytest.fixture
def inventory(tmp_path):
    """Nothing answers at the agents' addresses, and the node is this machine."""

    def inventory(agents=("hermes",), **grants):
        agent = declare.settings() | {"ansible_connection": "none"}
        agent["hermes_secrets"] = agent["hermes_secrets"] | {"LAB_TOKEN": SECRET}
        entries = {
            name: {"ansible_connection": "local", "pve_grant": {"key": KEY, "user": "ops"} | changes}
            for name, changes in (grants or {"corvus": {}}).items()
        }
        groups = {"hermes_hosts": {"hosts": dict.fromkeys(agents, agent)}, "pve_nodes": {"hosts": entries}}
        (tmp_path / "hosts.yaml").write_text(yaml.safe_dump(groups))
        return (tmp_path / "hosts.yaml",)

    return inventory


@pytest.fixture
def undo(inventory):
    return lambda *words: CliRunner().invoke(cli.main, ["undo", "-i", str(inventory()[0]), "hermes", *words])


def test_only_the_first_command_in_a_guest_within_the_time_takes_a_snapshot(node):
    for line in ("sudo pct list", "sudo pct status 208", "sudo pct exec 20 -- true", "sudo pct pull 208 a b"):
        assert (node.sudo(line), node.names()) == ("", [])
    node.snapshot(OLD, 0.9)
    assert (node.sudo(), node.names()) == ("", [OLD])
    node.config.write_text(CONFIG)
    node.snapshot(OLD, 1.1)
    assert (node.sudo("sudo pct push 208 a b"), node.sudo(), len(node.names())) == ("", "", 2)


def test_calls_at_once_make_one_snapshot(node, monkeypatch):
    monkeypatch.setattr(guest_snapshots, "_command_of_sudo", lambda: "sudo pct exec 208 -- true ")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: guest_snapshots.before("ops", "60", "3", "7", "208"), range(4)))
    assert (node.root / "calls").read_text().count("snapshot") == 1


@pytest.mark.parametrize(("fault", "why"), [("no space left", "no space left"), ("", "has left no snapshot")])
def test_a_snapshot_that_fails_stops_the_command_and_prunes_nothing(node, fault, why):
    node.snapshot(OLD, 999)
    (node.root / "fails-snapshot").write_text(fault)
    said = node.sudo(keep=1)
    assert ("did not run" in said, why in said, node.names()) == (True, True, [OLD])


def test_a_command_that_cannot_be_read_does_not_run(node):
    assert "did not run" in node.run("before", "ops", "60", "3", "7", "208")  # our parent is not sudo


@pytest.mark.parametrize(("verb", "name"), [("delsnapshot", NEW), ("rollback", OLD), ("snapshot", "mine")])
def test_a_deletion_a_rollback_or_a_snapshot_by_hand_means_a_new_snapshot(node, verb, name):
    node.snapshot(OLD, 2)
    node.snapshot(NEW, 0.1)
    node.pct(verb, "208", name)
    node.disk.with_name("stopped").unlink(missing_ok=True)
    assert node.sudo() == ""
    assert set(node.names()) - {OLD, NEW, "mine"}


def test_a_backup_does_not_stop_commands_that_have_their_snapshot(node):
    node.snapshot(OLD, 0.1)
    node.snapshot("vzdump", 0, None)
    node.config.write_text("lock: backup\n" + node.config.read_text())
    assert node.sudo() == ""


def test_attempts_on_a_stopped_guest_push_out_no_snapshot(node):
    node.snapshot(OLD, 2)
    node.disk.with_name("stopped").touch()
    assert ("208 is stopped" in node.sudo(keep=1), node.names()) == (True, [OLD])


def test_snapshots_keep_their_order_when_the_clock_is_set_back(node):
    node.snapshot(OLD, -9)
    node.snapshot(MIDDLE, 2)
    assert (node.sudo(keep=2), node.sudo(keep=2), node.names()[:-1]) == ("", "", [MIDDLE])


def test_old_snapshots_go_while_the_agent_stays_away(node):
    node.snapshot("mine", 999, None)
    node.snapshot(OLD, 24 * 8)
    words = grant.compiled({"key": KEY, "user": "ops", "guests": [207, 208]})["cron"].partition(".py ")[2].split()
    assert (node.run(*words), node.names()) == ("", ["mine"])
    node.snapshot(NEW, 24 * 6)
    assert (node.run(*words), node.names()) == ("", ["mine", NEW])


def test_only_our_own_old_snapshots_are_pruned_by_count_and_by_age(node):
    others = [
        node.snapshot("hermes-host-20200101-000000", 999, None),
        node.snapshot("hermes-undo-20190101-000000", 999, None),
        node.snapshot("hermes-undo-20190101-000000-keep", 999),
        node.snapshot("hermes-undo-20190102-000000", 999, "another"),
    ]
    for name, hours_ago in ((OLD, 24 * 8), (MIDDLE, 5), (NEW, 4)):
        node.snapshot(name, hours_ago)
    before = node.config.read_text()
    assert (node.sudo(keep=9), node.names()[:-1]) == ("", [*others, MIDDLE, NEW])
    node.config.write_text(before)
    assert (node.sudo(keep=2), node.names()[:-1]) == ("", [*others, NEW])
    assert node.run("left", "ops").count("stays") == 2
    assert node.run("left", "ops", "208") == ""
    node.config.write_text(before)
    (node.root / "fails-delsnapshot").write_text("busy")
    assert node.sudo() == ""


@pytest.mark.parametrize("mode", ["check", "try"])
@pytest.mark.parametrize(
    ("config", "why"), [(CONFIG + "mp0: /tank,mp=/a\n", "bind mount (mp0)"), ("rootfs: local:208/a.raw\n", "storage")]
)
def test_the_grant_refuses_a_guest_that_cannot_be_snapshotted(node, mode, config, why):
    node.config.write_text(config)
    said = node.run("test", mode, "ops", "/nonexistent", "207", "208")  # 207 is on another node
    assert why in said or (mode, why, "feature is not available" in said) == ("try", "storage", True)
    assert "add 208 to pve_grant.snapshots.except" in said


def test_the_grant_tries_a_snapshot_once_and_never_in_check_mode(node):
    def calls(mode):
        (node.root / "calls").write_text("")
        assert (node.run("test", mode, "ops", str(node.root / "pam"), "208"), node.names()) == ("", [])
        return [line.split()[0] for line in (node.root / "calls").read_text().splitlines()]

    assert (calls("check"), calls("try")) == (["get"], ["snapshot", "delsnapshot"])
    node.config.write_text(f"lock: backup\n{CONFIG}")
    assert calls("try") == ["get"]
    node.config.write_text(CONFIG)
    (node.root / "fails-snapshot").write_text("cannot freeze")
    assert "cannot freeze" in node.run("test", "try", "ops", "/nonexistent", "208")
    (node.root / "pam").write_text(grant.compiled({"key": KEY, "guests": [207, 208]})["pam"])
    assert calls("try") == ["get"]


@pytest.fixture
def damaged(node):
    """The agent has been at work in two hours."""
    node.config.write_text(CONFIG.replace("local-lvm:vm", "local-zfs:subvol"))
    node.snapshot(OLD, 3)
    node.ran("pct exec 208 -- rm /etc/one", hours_ago=2.9)
    node.ran("pct exec 207 -- elsewhere", hours_ago=2.8)
    node.disk.write_text("second")
    node.snapshot(NEW, 0.5)
    node.ran("pct exec 208 -- true", hours_ago=0.45)
    node.ran("pct exec 208 -- rm /etc/two", 1, hours_ago=0.4, log=node.log.with_name("another.log"))
    node.disk.write_text("third")
    node.config.write_text(node.config.read_text().replace("memory: 512", "memory: 1024", 1))


def test_undo_lists_and_changes_nothing_unless_it_is_confirmed(node, damaged, undo):
    shown = undo("208", OLD)
    expected = [OLD, "ops  ok       pct exec 208 -- rm /etc/one", NEW, "another  exit 1   pct exec 208 -- rm /etc/two"]
    places = list(map(shown.output.index, [*expected, "config since then: memory", f"- {NEW}, as ZFS", "--yes"]))
    assert (shown.exit_code, places, "elsewhere" in shown.output) == (1, sorted(places), False)
    listed = json.loads(undo("208", "--json").stdout)["snapshots"]
    assert [(each["name"], len(each["commands"])) for each in listed] == [(OLD, 1), (NEW, 2)]
    assert [undo(*words).exit_code for words in (["208", "mine", "-y"], ["999"], ["x"])] == [2, 2, 2]
    assert (node.disk.read_text(), node.names()) == ("third", [OLD, NEW])


def test_undo_rolls_back_and_starts_only_a_guest_that_ran(node, damaged, undo):
    assert undo("208", "--yes").output.endswith(f"208 is back at {NEW}.\nIt is running.\n")
    assert node.disk.read_text() == "second"
    node.disk.with_name("stopped").touch()
    assert undo("208", OLD, "--yes").output.endswith("It is stopped.\n")
    assert (node.disk.read_text(), node.names()) == ("first", [OLD])


def test_undo_never_goes_forward_to_what_it_has_undone_unless_that_is_named(node, damaged, undo):
    node.config.write_text(node.config.read_text().replace("local-zfs", "local-lvm"))
    assert node.run("undo", "208", OLD) == ""
    assert (", undone by an earlier" in undo("208", "--yes").output, node.disk.read_text()) == (True, "first")
    node.pct("delsnapshot", "208", OLD)
    assert "gone back beyond all" in undo("208", "--yes").output
    assert (undo("208", NEW, "--yes").exit_code, node.disk.read_text()) == (0, "second")


def test_yes_does_not_choose_a_snapshot_that_would_undo_nothing_of_an_agent(node, damaged, undo):
    node.snapshot(MIDDLE, 0.1)  # as after a command that sudo has refused
    assert "No command of another, ops has followed" in undo("208", "--yes").output
    node.ran("pct exec 208 -- true", log=node.log.with_name("another.log"))
    refused = undo("208", "--yes")
    assert (refused.exit_code, "No command of ops" in refused.output, node.disk.read_text()) == (1, True, "third")


def test_after_undo_the_next_command_takes_a_snapshot(node, damaged):
    assert node.run("undo", "208", NEW) == ""
    assert (node.sudo(), node.sudo(), len(node.names())) == ("", "", 3)


def test_undo_never_deletes_a_snapshot_of_someone_else(node, damaged, undo):
    node.snapshot("mine", 0.1, None)
    refused = undo("208", OLD, "--yes")
    assert (refused.exit_code, refused.output.splitlines()[-1]) == (1, "pct delsnapshot 208 mine")
    assert "have changed" in node.run("undo", "208", OLD, NEW, "mine")
    assert node.names() == [OLD, NEW, "mine"]
    node.config.write_text(node.config.read_text().replace("local-zfs", "local-lvm"))
    assert (node.run("undo", "208", OLD), node.disk.read_text(), len(node.names())) == ("", "first", 3)


def test_undo_says_what_has_gone_wrong(node, damaged, undo):
    assert "have changed" in node.run("undo", "208", OLD)  # the owner has not agreed to lose the newer one
    (node.root / "fails-rollback").write_text("")
    failed = undo("208", "--yes")
    assert (failed.exit_code, "was not rolled back, and is running" in failed.output) == (1, True)
    (node.root / "fails-rollback").unlink()
    (node.root / "fails-start").write_text("no such bridge")
    assert "did not start. `pct start` failed: no such bridge" in node.run("undo", "208", NEW)
    node.config.write_text("lock: backup\n" + node.config.read_text())
    assert ("is locked (backup)" in node.run("undo", "208", OLD, NEW), node.names()) == (True, [OLD, NEW])
    node.config.write_text(node.config.read_text().removeprefix("lock: backup\n"))
    (node.root / "fails-rollback").write_text("not most recent")
    assert f"{NEW} has been deleted" in node.run("undo", "208", OLD, NEW)
    node.config.write_text(CONFIG)
    assert "has no snapshot" in undo("208", "--yes").output


def told(actions):
    return [(each.arguments["command"], each.status, each.exit_code) for each in actions]


def test_the_log_gives_each_command_since_a_moment_in_order_and_across_rotations(node, inventory):
    node.ran("pct list", hours_ago=9)
    slow = node.record("accept", "pct", "exec", "208", "--", "sleep", hours_ago=3)
    node.log.with_suffix(".log.2.gz").write_bytes(gzip.compress(node.log.read_bytes()))
    node.log.unlink()
    node.record("reject", "pct", "destroy", "208", uuid=node.record("alert", "pct", "destroy", "208"))
    node.record("exit", uuid=slow, signal="KILL")
    node.record("accept", "pct", "status", "208")
    with node.log.open("a") as log:
        at = {"seconds": int(time.time()) + 1, "nanoseconds": 0}
        print(json.dumps({"reject": {"uuid": "1", "server_time": at, "runargv": ["id"]}}), file=log)
    (log,) = nodes.logs(inventory(), "hermes")
    actions = list(log.read(time.time() - 4 * 3600))
    assert {(each.source, each.user, each.tool) for each in actions} == {("node:corvus", "ops", "sudo")}
    assert told(actions) == [
        ("pct exec 208 -- sleep", "error", 137),
        ("pct destroy 208", "refused", None),
        ("pct status 208", "started", None),
        ("id", "refused", None),
    ]


def test_a_command_is_shown_without_secrets_and_cannot_forge_a_line(node, inventory):
    hidden = [SECRET, "ghp_" + "a1B2c3D4e5F6g7H8i9J0" * 2, "Zq8" + "vLw2Kp9xTm"]
    forged = '\n    },\n    "accept": {\n\x1b[2J\udcff\u202e'
    node.record("accept", "pct", forged, f"echo {hidden[0]}", hidden[1], "--password", hidden[2], "x" * 99_999 + "z")
    ((shown, _, _),) = told(nodes.logs(inventory(), "hermes")[0].read(0))
    assert (shown.isprintable(), r"\x1b[2J" in shown, len(shown)) == (True, True, 2005)
    assert ("x[cut]x" in shown, shown[-3:]) == (True, "xz'")
    assert [each for each in hidden if each[-10:] in shown] == []


def test_following_goes_on_after_a_rotation(node, inventory):
    node.ran("pct list")
    actions = nodes.logs(inventory(), "hermes")[0].read(0, follow=True)
    assert told([next(actions)]) == [("pct list", "ok", 0)]
    slow = node.record("accept", "pct", "status", "208", hours_ago=0.01)
    assert next(actions).status == "started"
    node.log.rename(node.log.with_suffix(".log.1"))
    node.record("exit", uuid=slow, exit_value=2)
    assert told([next(actions)]) == [("pct status 208", "error", 2)]


def test_a_damaged_log_and_a_grant_without_one_are_reported(node, inventory):
    (log,) = nodes.logs(inventory(), "hermes")
    assert list(log.read(0)) == []
    node.ran("pct list")
    node.log.write_bytes(node.log.read_bytes()[:-60] + b"\n" * 4)
    node.ran("pct status 208")
    actions = log.read(0)
    assert [next(actions).status, next(actions).status] == ["started", "ok"]
    with pytest.raises(Failure, match=r"node:corvus: some records .* are damaged"):
        next(actions)
    node.log.unlink()
    (node.root / "rules/hermes-grant-ops").write_text("ops ALL=(root) NOPASSWD: /usr/sbin/pct list\n")
    with pytest.raises(Failure, match=r"(?s)older than the log.*Run: ansible-playbook"):
        list(log.read(0))
    (node.root / "rules/hermes-grant-ops").unlink()
    with pytest.raises(Failure, match="neither a sudo rule"):
        list(log.read(0))
    assert list(nodes.logs(inventory(corvus={"revoked": True}), "hermes")[0].read(0)) == []


def test_an_agent_is_shown_only_its_own_account(node, inventory, monkeypatch, capsys):
    def accounts(name, **first):
        second = {"user": "second", "key": "ssh-ed25519 BBBB"}
        return nodes.logs(inventory(["one", "two"], corvus=first, again=second), name)

    with pytest.raises(Failure, match=r"(?s)may be another agent's.*Set pve_grant.host"):
        list(accounts("one")[0].read(0))
    monkeypatch.setattr(nodes, "_key_of", lambda agent: ["ssh-ed25519", "BBBB" if agent.name == "two" else "CCCC"])
    assert [each.account for each in accounts("two", host="one")] == ["second"]
    assert [each.account for each in accounts("one", host="one")] == ["ops"]
    assert (accounts("one"), "left out" in capsys.readouterr().err) == ([], True)


def test_a_plan_that_changes_the_agents_address_warns_of_the_nodes(inventory, tmp_path):
    def warnings(path, detail):
        changes = [{"host": "hermes", "details": [detail]}]
        return list(map(str, grant.warnings_of_new_addresses([fleet.one(path, "hermes")], changes)))

    moves = "initialization.ip_config.ipv4.address 192.0.2.9/24 -> 192.0.2.8/24"
    assert "may refuse the agent's key" in warnings(inventory(), moves)[0]
    assert warnings(inventory(), "cpu.cores 2 -> 4") == []
    assert warnings([tools.write_inventory(tmp_path / "alone.yaml", hermes=declare.settings())], moves) == []
