"""What the host's commands send to the journal, and what `hermes-host logs` shows of it."""

import json
import logging
import os
import pwd
import shlex
import signal
import socket
import struct
import sys
from contextlib import suppress

import pytest

from hermesctl import __main__ as program
from hermesctl.base import files, log, process, typed
from hermesctl.base.errors import Failure
from hermesctl.bridge.resident import output
from hermesctl.commands import cli, logs
from hermesctl.contract import layout
from hermesctl.hermes import declared, root_secrets
from support import declare

OF_THE_AGENT, OF_ROOT = "-".join(["plain", "words", "one"]), "-".join(["plain", "words", "two"])
LOG = logging.getLogger("hermesctl.test")


@pytest.fixture
def journal(tmp_path_factory, monkeypatch):
    """A function that returns the entries which have arrived since its last call."""

    def fields(datagram):
        while datagram:
            name, _, rest = datagram.partition(b"\n")
            end = 8 + struct.unpack("<Q", rest[:8])[0]
            yield name.decode(), rest[8:end].decode()
            datagram = rest[end + 1 :]

    def arrived():
        entries = []
        with suppress(BlockingIOError):
            while True:
                entries.append(dict(fields(server.recv(100_000, socket.MSG_DONTWAIT))))
        return entries

    root = logging.getLogger("hermesctl")
    for name in ("handlers", "propagate"):
        monkeypatch.setattr(root, name, getattr(root, name))
    monkeypatch.setattr(log, "_SOCKET", f"\0hermes-host-test-{os.getpid()}")  # which any user can reach
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as server:
        server.bind(log._SOCKET)
        yield arrived
    root.setLevel(logging.NOTSET)


@pytest.fixture
def hermesctl(machine, monkeypatch):
    files.write(layout.MANAGED / ".env", f"A_TOKEN={OF_THE_AGENT}\n")
    root_secrets.keep(root_secrets.BACKUP, {"RESTIC_PASSWORD": OF_ROOT})

    def run(command, work):
        monkeypatch.setattr(sys, "argv", ["hermesctl", command, "an-argument"])
        monkeypatch.setattr(cli, "main", lambda _: work())
        with pytest.raises(SystemExit) as ended:
            program.main()
        return ended.value.code

    return run


def said(entries):
    return [(each["PRIORITY"], each["MESSAGE"]) for each in entries]


def fail():
    with log.ignoring(KeyError):
        raise KeyError("a key")
    raise Failure(f"{OF_THE_AGENT} and {OF_ROOT}.\nTry again.")


def test_a_command_logs_its_start_what_it_ignored_and_its_failure_without_secrets(journal, hermesctl):
    assert hermesctl("restore", fail) == 1
    assert said(journal()) == [
        ("6", "restore has started."),
        ("6", "Went on after KeyError: 'a key'"),
        ("3", "restore has failed: [hidden] and [hidden]. Try again."),
    ]
    with pytest.raises(ValueError, match=OF_ROOT):
        hermesctl("sync", lambda: int(OF_ROOT))
    [(_, crash)] = said(journal())
    assert ("Traceback" in crash, "'[hidden]'" in crash, OF_ROOT in crash) == (True, True, False)


def test_a_command_that_only_reads_logs_nothing_and_the_health_check_only_trouble(journal, hermesctl):
    assert (hermesctl("status", fail), journal()) == (1, [])
    assert (hermesctl("run-monitor", fail), [each["PRIORITY"] for each in journal()]) == (1, ["3"])


@pytest.mark.parametrize("name", [*program._ONLY_READ, *program._ANNOUNCED, "run-monitor"])
def test_each_command_that_is_logged_otherwise_exists(name):
    with pytest.raises(SystemExit, match=r"^0$"):
        cli.main([name, "--help"])


def test_roots_secrets_are_masked_while_it_acts_as_another_user(root, journal, tmp_path):
    files.write(path := tmp_path / "secret", OF_ROOT, 0o600)
    log.to_journal(lambda: {path.read_text()})
    with process.acting_as(nobody := pwd.getpwnam("nobody")):
        LOG.warning("It is %s", OF_ROOT, extra={"fields": {"RESOURCE": f"a {OF_ROOT}\n"}})
        assert os.geteuid() == nobody.pw_uid
    [entry] = journal()
    assert (entry["MESSAGE"], entry["RESOURCE"], entry["SYSLOG_IDENTIFIER"]) == (
        "It is [hidden]",
        "a [hidden] ",
        "hermesctl",
    )


def test_without_the_secrets_an_entry_has_no_details_and_nothing_recurses_or_raises(journal, monkeypatch):
    def unreadable():
        LOG.warning("The record is damaged.")
        raise Failure("No secrets.")

    log.to_journal(unreadable)
    LOG.error("It is %s", OF_ROOT)
    [(_, message)] = said(journal())
    assert (message.startswith("It is %s (without"), OF_ROOT in message) == (True, False)
    monkeypatch.setattr(log, "_SOCKET", f"{log._SOCKET}-gone")
    LOG.error("Nobody listens.")


def test_a_secret_stays_masked_after_its_rotation_and_in_a_thread(journal):
    secrets = [OF_ROOT, OF_THE_AGENT]
    log.to_journal(lambda: {secrets.pop()})
    LOG.info("first")
    LOG.info("%s", OF_THE_AGENT)
    process.in_a_thread(lambda: LOG.info("%s", OF_ROOT)).result()
    assert [each["MESSAGE"] for each in journal()] == ["first", "[hidden]", "[hidden]"]


def test_a_secret_is_masked_as_python_quotes_it(journal):
    secret = OF_ROOT + "'\"\xe4"
    log.to_journal(lambda: {secret})
    LOG.info("%r", secret.encode())
    assert said(journal()) == [("6", "b'[hidden]'")]


def test_the_gateway_masks_a_declared_secret_of_any_name(journal, machine, monkeypatch):
    config = declare.desired(secrets=declare.with_secrets("WIKI_LOGIN")).config
    files.write_record(declared.file_of(config.part), typed.dump(config))
    monkeypatch.setenv("WIKI_LOGIN", OF_THE_AGENT)
    for stream in ("__stdout__", "__stderr__"):
        monkeypatch.setattr(sys, stream, None)
    output.hide_secrets()
    LOG.info("%s", OF_THE_AGENT)
    assert said(journal()) == [("6", "[hidden]")]


def test_logs_shows_each_entry_once_with_its_origin(machine, capfd, monkeypatch):
    def entry(at, text, **fields):
        usual = {"__CURSOR": at, "__REALTIME_TIMESTAMP": at * 10**7, "SYSLOG_IDENTIFIER": "hermesctl", "_UID": "0"}
        return usual | {"MESSAGE": text, "_TRANSPORT": "journal", "PRIORITY": "6"} | fields

    in_a_unit = {"_SYSTEMD_UNIT": "hermes-backup.service"}
    entries = [
        entry(1, "printed", _TRANSPORT="stdout", **in_a_unit),
        entry(2, "logged in a unit", **in_a_unit),
        entry(3, "logged over ssh"),
        entry(4, "logged by the agent", _UID="1000"),
        entry(5, "debugging", PRIORITY="7", **in_a_unit),
    ]

    def journalctl(line):
        matches = dict(word.split("=") for word in shlex.split(line)[1:] if not word.startswith("-"))
        found = [each for each in entries if matches.items() <= each.items()]
        found = [each for each in found if "_SYSTEMD_UNIT" in each or "--unit" not in line]
        return "\n".join(json.dumps(each) for each in found if each["PRIORITY"] < "7" or "--priority=info" not in line)

    machine.facts["journalctl"] = journalctl
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    logs.main(None, follow=False, as_json=False)
    assert [line.split(" ", 2)[2] for line in capfd.readouterr().out.splitlines()] == [
        "hermes-backup: printed",
        "hermesctl: logged in a unit",
        "hermesctl: logged over ssh",
        "hermesctl-unprivileged: logged by the agent",
    ]
