"""`actions` tells what a real journald has kept, whatever else was sent to it, and a backup takes that along."""

import json
import multiprocessing
import os
import re
import select
import shutil
import signal
import struct
import subprocess
import sys
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest

from hermes_host.commands import actions as on_the_workstation
from hermes_host.commands import nodes, remote
from hermesctl.base import files, typed
from hermesctl.base.errors import BadInput, Failure
from hermesctl.commands import actions
from hermesctl.contract import layout
from hermesctl.contract.actions import IDENTIFIER, Action
from hermesctl.hermes import declared
from hermesctl.services import action_journal
from hermesctl.services.actions import journal, store, turns
from hermesctl.services.backup import work
from hermesctl.services.monitor import storage
from hermesctl.services.monitor.state import MonitorState
from support import declare, releases, tools
from support.backed_up import backed_up_host, installed_restic  # noqa: F401
from support.journald import running_journald  # noqa: F401

CHAT = {"source": "telegram", "user": "42", "turn": "chat", "model": "big"}
JOB = {"source": "cron:tidy", "turn": "job", "model": "small"}
# `hermesctl`, as a process that sees the test's host.
HERMESCTL = """
import pathlib, sys, types
from hermesctl.commands import cli
from hermesctl.hermes import agent
from hermesctl.services import action_journal
from hermesctl.services.actions import store
folder = pathlib.Path(sys.argv.pop(1))
store.folder = lambda: folder
gateway = types.SimpleNamespace(action_days=90)
agent.hosted = lambda: types.SimpleNamespace(secrets=set, declared=types.SimpleNamespace(gateway=lambda: gateway))
action_journal.why_not_recording, action_journal.last_loss = lambda: None, lambda _: 0
sys.exit(cli.main(sys.argv[1:]))
"""


def declare_days(days):
    gateway = replace(declare.desired().gateway, action_days=days)
    files.write_record(declared.file_of(gateway.part), typed.dump(gateway))


@pytest.fixture
def read(machine, journald, monkeypatch, capsys):
    """Return a function that runs the command. The story comes without its times and the writer's unit."""
    machine.real += ["journalctl", "systemd-analyze"]
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(action_journal, "why_not_recording", lambda: None)  # systemd has not started this journald
    declare_days(90)

    def read(since=None, tool=None, *, as_json=False, command=None):
        journald.tell("--sync")
        command = command or (lambda *words, **options: actions.main(*words, **options, is_piped=False))
        status = command(since, tool, follow=False, as_json=as_json)
        out, error = capsys.readouterr()
        assert all(line.isprintable() for line in out.split("\n"))
        story = re.sub(r"(\d{4}-\d\d-\d\d )?\d\d:\d\d:\d\d | \(logged outside.*", "", out).splitlines()
        data = json.loads(out, parse_constant=pytest.fail) if as_json else {}
        lost = [(each["kind"], each["lines"]) for each in data.pop("lost", ())]
        tools = [each["tool"] for each in data.get("actions", ())]
        return SimpleNamespace(status=status, out=out, error=error, story=story, lost=lost, tools=tools, **data)

    return read


def two_turns_at_once(journald):
    delegate = CHAT | {"turn": "helper", "parent": "chat", "model": "small"}
    journald.send("turn", **CHAT)
    journald.send("turn", **JOB)
    journald.send("call", call="1", tool="terminal", arguments={"command": "rm -rf old"}, **CHAT)
    journald.send("call", call="1", tool="terminal", arguments={"command": "sleep 999"}, **JOB)
    journald.send("approval", call="1", arguments={"description": "recursive delete"}, status="once", **CHAT)
    journald.send("outcome", call="1", tool="terminal", status="error", exit_code=2, **CHAT)
    journald.send("call", call="2", tool="delegate_task", arguments={"goal": "look"}, **CHAT)
    journald.send("turn", **delegate)
    journald.call("memory", {"action": "add"}, "blocked", call="3", **CHAT)
    journald.call("read_file", {"path": "é"}, call="1", **delegate)
    journald.send("end", status="ok", **delegate)
    journald.send("outcome", call="2", tool="delegate_task", status="ok", **CHAT)
    journald.send("end", status="ok", usd=0.0125, **CHAT)


def test_turns_that_overlap_are_told_one_after_the_other(journald, read):
    assert re.fullmatch(r"No action is on record since .*\n", read().out)
    two_turns_at_once(journald)
    assert read("1h").story == [
        "Turn chat from telegram, user 42",
        '  call terminal {"command": "rm -rf old"} -> error, exit 2',
        '  approval for terminal {"description": "recursive delete"} -> once',
        '  call delegate_task {"goal": "look"} -> ok',
        "  delegate helper",
        '    call read_file {"path": "é"} -> ok',
        "    end: ok, model small, cost unknown",
        '  call memory {"action": "add"} -> blocked',
        "  end: ok, model big, $0.0125",
        "Turn job from cron:tidy",
        '  call terminal {"command": "sleep 999"} -> no outcome on record',
        "  no end on record, model small",
    ]
    assert read(tool="read_file").story == [
        "Turn chat from telegram, user 42",
        "  delegate helper",
        '    call read_file {"path": "é"} -> ok',
    ]
    assert "(logged outside the gateway: " in read().out
    assert read(tool="other").out.startswith("No call of other is on record")


def test_the_json_has_each_call_once_in_the_order_of_time(journald, read):
    assert (read(as_json=True).schema, read(as_json=True).actions) == (1, [])
    two_turns_at_once(journald)
    said = read(as_json=True)
    assert (said.tools, said.lost) == (["terminal", "terminal", "delegate_task", "memory", "read_file"], [])
    first, second, *_, last = said.actions
    expected = CHAT | {"arguments": {"command": "rm -rf old"}, "status": "error", "exit_code": 2, "approval": "once"}
    assert first == first | expected | {"turn_usd": 0.0125, "pid": os.getpid()}
    assert (second["source"], second["user"], second["status"], last["parent"]) == (
        "cron:tidy",
        None,
        "started",
        "chat",
    )
    assert read(tool="memory", as_json=True).tools == ["memory"]
    assert read("tomorrow", as_json=True).tools == []
    assert read("tomorrow").out.endswith(", which is in the future.\n")


def test_a_long_log_is_read_in_batches_and_each_call_keeps_its_outcome(journald, read, monkeypatch):
    monkeypatch.setattr(journal, "_BATCH_BYTES", 50_000)
    monkeypatch.setattr(turns, "_HELD_BYTES", 20_000)
    for number in range(100):
        journald.send("turn", turn=str(number))
        journald.call(f"t{number}", turn=str(number))
        journald.send("end", status="ok", turn=str(number))
    assert [(each["tool"], each["status"]) for each in read(as_json=True).actions] == [
        (f"t{number}", "ok") for number in range(100)
    ]
    lines = "Turn {0} from cli", "  call t{0} -> ok", "  end: ok, cost unknown"
    assert read().story == [line.format(number) for number in range(100) for line in lines]


def test_no_entry_stops_the_reader_or_hides_another(journald, read):
    head = f"SYSLOG_IDENTIFIER={IDENTIFIER}\n".encode()
    messages = (
        b"",
        b"{",
        b"[]",
        b"7",
        b"\xff\x00\x1b[2J",
        b"[" * 4000,
        b'{"format": 1, "event": []}',
        b"x" * 5_000_000,
    )
    unreadable = [head + b"MESSAGE=" + each + b"\n" for each in messages]
    unreadable += [head + (b"MESSAGE=%d" + b"\xff" * 3000 + b"\n") * 9 % tuple(range(9)), b"MESSAGE=plain\n"]
    journald.call("before")
    for each in unreadable:
        journald.send_bytes(each)
    for value in ([], {"a": 1}, True, -1, 10**330, float("nan"), json.loads("[" * 150 + "]" * 150)):
        for event in ("call", "approval", "end"):
            names = ("source", "user", "turn", "parent", "call", "arguments", "status", "number")
            journald.send(event, process="odd", **dict.fromkeys(names, value), usd=value, exit_code=value)
    journald.call("after")
    journald.send_bytes(unreadable[-2])
    said = read(as_json=True)
    assert (said.tools[0], said.tools[-1], said.lost) == ("before", "after", [("unreadable", len(unreadable) + 1)])
    assert "[" * 40 not in said.out
    assert {"  call before -> ok", "  call after -> ok"} < set(read().story)


def test_an_entry_cannot_forge_a_line_a_time_or_a_source(journald, read):
    text = 'a\n2027-01-01 00:00:00 node:pve \x1b[2J\x9b\r\u202e\u2028\ud800" -> ok'
    journald.send("turn", source=f"cron:{text}", user=text, turn=text)
    journald.call(text, {text: text}, text, turn=text, model=text)
    assert len(read().story) == 3
    assert r"\u001b[2J\u009b\r\u202e" in read().out

    claims = b"_TRANSPORT=driver\nN_DROPPED=9\n_SYSTEMD_UNIT=hermes-gateway.service\n__REALTIME_TIMESTAMP=1\n_PID=1\n"
    for source in ("node:pve", "NODE:pve", " node:pve", "broker", "journald"):
        journald.send_bytes(claims + journald.datagram("call", tool="sudo", source=source, time="2001-01-01"))
    said = read(tool="sudo", as_json=True)
    assert ([(each["source"], each["pid"]) for each in said.actions], said.lost) == ([("unknown", os.getpid())] * 5, [])
    assert all(each["time"] > said.since and each["unit"] != layout.UNIT for each in said.actions)


def test_another_process_cannot_give_a_call_its_outcome(journald, read):
    journald.send("call", call="1", tool="terminal", **CHAT)
    send = "import socket, sys; socket.socket(1, 2).sendto(sys.argv[1].encode(), sys.argv[2])"
    forged = journald.datagram("outcome", call="1", tool="terminal", status="blocked", **CHAT)
    subprocess.run([sys.executable, "-ISc", send, forged, journald.socket], check=True)
    real, other = read(as_json=True).actions
    assert (real["status"], other["status"], real["pid"] == other["pid"]) == ("started", "blocked", False)


def test_a_value_that_has_become_a_secret_is_masked(journald, read):
    secret, digits = "plain" + "-wörds-here", "1234" + "567890"
    journald.call("terminal", {secret: [f"echo {secret}", int(digits)]}, user=secret)
    assert secret in read().out
    files.write(layout.MANAGED / ".env", f"WIKI_TOKEN={secret}\nPIN_SECRET={digits}\n")
    [action] = read(as_json=True).actions
    assert (action["arguments"], action["user"]) == ({"[hidden]": ["echo [hidden]", "[hidden]"]}, "[hidden]")
    assert "rds-here" not in read().out


def test_a_gap_in_a_writers_numbers_is_reported_also_at_the_start(journald, read):
    journald.call("first")
    journald.call("other", process="job")
    journald.tell("--sync")
    journald.tell("--rotate")
    since = f"@{time.time():.6f}"
    journald.call("second", process="job")
    assert read(since, as_json=True).lost == []
    journald.send("turn", process="new", skip=3)
    journald.send("turn", process="job", skip=2)
    assert read(since, as_json=True).lost == [("gap", 5)]
    assert "Lost: 5 lines that Hermes had numbered did not reach the log." in read(tool="first").story


def test_a_line_that_hermes_could_not_send_is_reported(read, monkeypatch):
    assert read("@0", as_json=True).lost == []
    for ago, expected in ((60, [("unsent", None)]), (7200, []), (-(10**30), [])):
        monkeypatch.setattr(action_journal, "last_loss", lambda _, ago=ago: int(time.time()) - ago)
        assert read("1h", as_json=True).lost == expected


def test_what_journald_has_dropped_is_reported(journald, read, monkeypatch):
    journald.call("any")
    # As journald 257 has written it. It limits only what comes from a unit.
    notice = {"_TRANSPORT": "driver", "N_DROPPED": "812", "MESSAGE": "Suppressed 812 messages from a.service"}
    line = json.dumps(notice | {"__CURSOR": "s=1", "__REALTIME_TIMESTAMP": str(int(time.time() * 1e6))})
    monkeypatch.setattr(journal, "_JOURNALCTL", ("sh", "-c", 'echo "$0"', line))
    assert read().story == ["Lost: journald has dropped 812 lines, as too many came at once."]


def test_a_log_that_is_shorter_than_was_asked_for_says_so(journald, read, monkeypatch):
    journald.call("old")
    journald.tell("--rotate")
    journald.call("new")
    assert read(as_json=True).lost == []
    journald.tell("--vacuum-size=1")
    assert (read(as_json=True).tools, read(as_json=True).lost) == (["new"], [("deleted", None)])
    assert read("now", as_json=True).lost == []
    monkeypatch.setattr(action_journal, "MEGABYTES", 1)
    assert "to keep the log within its size limit" in read().story[0]
    later = time.time() + 91 * 86400
    monkeypatch.setattr(actions, "time", SimpleNamespace(time=lambda: later))
    assert read("100d", as_json=True).lost == []


def test_a_flood_deletes_only_itself_and_what_it_has_spared_still_expires(journald, read, tmp_path, monkeypatch):
    journald.stop()
    journald.start("SystemMaxUse=8M\nSystemMaxFileSize=1M")
    monkeypatch.setattr(store, "_KEPT_BYTES_A_DAY", 2**21)
    journald.call("old")
    journald.tell("--rotate")
    store.protect(90)
    journald.call("since the last health check")
    for _ in range(3):
        for _ in range(30):
            journald.send_bytes(b"MESSAGE=" + os.urandom(300_000).hex().encode() + b"\n")
        journald.tell("--sync")
        store.protect(90)
    journald.call("new")
    said = read(as_json=True)
    assert (said.tools, ("deleted", None) in said.lost) == (["old", "since the last health check", "new"], True)
    kept = sum(path.stat().st_blocks * 512 for path in store.folder().glob("kept/*"))
    assert kept < 2**23
    assert store.spared()[0] == next(iter(store.listed()))
    store.copy_to(tmp_path / "copy")
    assert [path.name for path in store.listed(tmp_path / "copy")] == [each.name for each in store.listed().values()]

    monkeypatch.setattr(store, "_KEPT_BYTES", kept - 1)
    store.protect(90)
    assert read(as_json=True).tools == ["since the last health check", "new"]
    monkeypatch.setattr(store, "time", SimpleNamespace(time=lambda: time.time() + 92 * 86400))
    store.protect(90)
    assert read(as_json=True).tools == ["new"]


def test_the_health_check_protects_the_log_and_tells_of_a_flood_for_an_hour(journald, monkeypatch):
    def check(lines, seconds=60):
        for _ in range(lines):
            journald.send("turn")
        journald.tell("--sync")
        context.state.checked_at, context.now = context.now, context.now + seconds
        return [each.finding.id for each in storage.action_log(context)]

    monkeypatch.setattr(action_journal, "findings", lambda _: ())
    context = SimpleNamespace(hosted=None, state=MonitorState(), declared=declare.desired().gateway, now=10**9)
    assert [check(1000), check(900), check(1000, seconds=3600)] == [[], [], []]
    assert len(list(store.folder().glob("kept/*"))) == 1
    assert [check(1000), check(0), check(0, seconds=3600)] == [["actions.lost"], ["actions.lost"], []]


def test_a_file_that_is_archived_while_it_is_being_listed_is_read_once(journald, read, monkeypatch):
    def then_archived(really=store.listed):
        found = really()
        if calls.pop():
            journald.tell("--rotate")
        return found

    journald.call("one")
    calls = [True, False]
    monkeypatch.setattr(store, "listed", then_archived)
    said = read(as_json=True)
    assert (said.tools, said.lost) == (["one"], [])


@pytest.mark.parametrize("length", [5, 5000])
def test_a_damaged_file_is_reported(journald, read, length):
    journald.call("old")
    journald.tell("--rotate")
    journald.call("new")
    journald.tell("--sync")
    os.truncate(next(store.folder().glob("system@*")), length)
    assert (read(as_json=True).tools, ("damaged", None) in read(as_json=True).lost) == (["new"], True)


def test_a_log_that_records_nothing_never_passes_for_an_idle_agent(journald, read, monkeypatch):
    monkeypatch.setattr(action_journal, "why_not_recording", lambda: "it is not running")
    said = read()
    assert (said.status, said.out, "records nothing now, as it is not running" in said.error) == (1, "", True)
    declare_days(None)
    journald.call("earlier")
    said = read(as_json=True)
    assert (said.status, said.tools, said.lost, "is off" in said.error) == (1, ["earlier"], [("off", None)], True)
    for wrong in ("soon", ""):
        with pytest.raises(BadInput, match="is no time"):
            read(wrong)
    with monkeypatch.context() as patch:
        patch.setattr(os, "geteuid", lambda: 1000)
        with pytest.raises(Failure, match="Only root can read the action log"):
            read()


class Node(SimpleNamespace):
    def read(self, since, *, follow=False):
        for at, command in self.commands:
            if at >= since:
                stamp = time.strftime("%FT%T", time.gmtime(at)) + f"{at % 1:.6f}+00:00"[1:]
                yield Action(time=stamp, source="node:pve", user="hermes", tool="sudo", arguments=command, status="ok")
        if self.is_down:
            raise Failure("node:pve2: No route to host")


@pytest.fixture
def inventory(tmp_path, monkeypatch):
    monkeypatch.setattr(remote, "command", lambda _, words: [sys.executable, "-c", HERMESCTL, store.folder(), *words])
    return (tools.write_inventory(tmp_path / "hosts.yaml", hermes=declare.settings()),)


def test_the_workstation_merges_the_nodes_in_and_names_one_that_it_cannot_read(journald, read, inventory, monkeypatch):
    journald.call("first", turn="a")
    journald.tell("--sync")
    time.sleep(0.002)  # a node's times are in milliseconds
    logs = [Node(commands=[(1, "ancient"), (time.time(), "reboot")], is_down=False)]
    journald.call("second", turn="b")
    monkeypatch.setattr(nodes, "logs", lambda *_: logs)

    def command(*words, **options):
        return on_the_workstation.run(inventory, "hermes", *words, **options)

    said = read(command=command)
    assert (said.status, said.story[1:3]) == (0, ["  call first -> ok", "node:pve, user hermes: sudo reboot -> ok"])
    assert read(tool="second", as_json=True, command=command).tools == ["second"]
    logs.append(Node(commands=[], is_down=True))
    said = read(as_json=True, command=command)
    assert (said.status, said.tools, said.lost) == (1, ["first", "sudo", "second"], [("node", None)])
    assert "may be missing. node:pve2: No route to host" in said.error

    logs.pop()
    monkeypatch.setattr(remote, "command", lambda *_: ["sh", "-c", "echo Connection refused >&2; exit 255"])
    for since, commands in ((None, 1), ("12h", 1), ("2001-01-31 08:30", 1), ("9999w", 2)):
        said = read(since, as_json=True, command=command)
        assert (said.status, said.tools, said.lost) == (1, ["sudo"] * commands, [("host", None)])
        assert "hermes cannot be read. Connection refused" in said.error
    with pytest.raises(Failure, match=r"Connection refused\n.*write --since like 12h"):
        read("yesterday", command=command)


def test_following_shows_each_action_as_it_comes_and_ends_with_its_reader(journald, inventory, monkeypatch):
    def follow():
        os.close(reader)
        sys.stdout = os.fdopen(writer, "w")
        on_the_workstation.run(inventory, "hermes", None, None, follow=True, as_json=True)

    class Live(Node):
        def read(self, since, *, follow=False):
            self.commands += [(time.time(), "live")] if follow else []
            return super().read(since)

    def next_one():
        assert select.select([lines], [], [], 60)[0]
        found = json.loads(lines.readline())
        return found["arguments"], found["status"]

    node = Live(commands=[(time.time() - 5, "past")], is_down=False)
    monkeypatch.setattr(nodes, "logs", lambda *_: [node])
    journald.send("call", tool="terminal", arguments="slow")
    journald.tell("--sync")
    reader, writer = os.pipe()
    (child := multiprocessing.get_context("fork").Process(target=follow, daemon=True)).start()
    os.close(writer)
    with os.fdopen(reader, "rb", 0) as lines:
        assert [next_one(), next_one(), next_one()] == [("past", "ok"), ("slow", "started"), ("live", "ok")]
        journald.send("outcome", tool="terminal", status="ok")
        assert next_one() == ("slow", "ok")
    child.join(60)
    assert child.exitcode == 0


@releases.on_one_release
def test_a_backup_brings_the_log_to_a_new_machine_and_doubles_nothing_on_the_old(host, journald, read):
    def restore(snapshot):
        with work.temporary("test") as scratch:
            host.unpacked(scratch, snapshot)
            assert (scratch / "records").stat().st_mode & 0o77 == 0
            store.take_over(scratch / "records/actions")
            assert not (scratch / "records/actions").exists()
        said = read(as_json=True)
        assert said.lost == []
        return said.tools

    journald.call("archived")
    journald.tell("--rotate")
    journald.call("early")
    early = host.take()
    journald.call("late")
    late = host.take()
    journald.call("newer")
    assert restore(early) == ["archived", "early", "late", "newer"]

    journald.stop()
    journald.start()
    journald.call("anew", process="other")
    assert restore(late) == ["archived", "early", "late", "anew"]
    assert restore(early) == ["archived", "early", "late", "anew"]
    journald.tell("--verify")


def test_a_copy_has_no_acl_that_a_restore_might_fail_to_set(journald, tmp_path):
    journald.call("archived")
    journald.tell("--rotate")
    owner, group, named_group, mask, others, nobody = 0x1, 0x4, 0x8, 0x10, 0x20, 2**32 - 1
    entries = [(owner, 6, nobody), (group, 4, nobody), (named_group, 4, 4), (mask, 4, nobody), (others, 0, nobody)]
    archived = next(iter(store.listed()))
    os.setxattr(archived, store._ACL, struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *each) for each in entries))
    store.copy_to(tmp_path / "copy")
    assert {store._ACL in os.listxattr(path) for path in (tmp_path / "copy").iterdir()} == {False}


def test_a_copy_is_sound_while_journald_writes_and_expires_after_its_return(journald, read, tmp_path, monkeypatch):
    def interrupted(source, copy, really=shutil.copyfile):
        really(source, copy)
        journald.call("meanwhile")
        journald.tell("--sync")

    journald.call("before")
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "copyfile", interrupted)
        store.copy_to(tmp_path / "copy")
    store.copy_to(tmp_path / "another")
    for settings, copy, expected in ("", "copy", ["before", "meanwhile"]), ("MaxRetentionSec=1us", "another", []):
        journald.stop()
        journald.start(settings)
        store.take_over(tmp_path / copy)
        assert read(as_json=True).tools == expected
