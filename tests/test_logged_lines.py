"""One line of the action log: what it may hold, and what happens when it cannot be sent."""

import base64
import json
import math
import time

import pytest

from hermesctl.base import files, typed
from hermesctl.bridge import api
from hermesctl.bridge.resident import journal
from hermesctl.contract import actions, layout, tasks
from hermesctl.hermes import declared, extensions
from hermesctl.services import action_journal
from support import declare, findings, roles
from support.action_log import Listener

PHRASE = "plain" + "-words-in-a-row"
TOKEN = "ghp_" + "Zq8" * 4 + "Lm4Xv9Rt2Kd7Wn5Bc3Hs6Jf1"
RANDOM = "Tr0ub" + "4dor-h0rse"


@pytest.fixture
def log(machine, monkeypatch):
    listener = Listener(layout.RUN / "socket")
    layout.GATEWAY_RUNTIME.mkdir()
    monkeypatch.setenv("HERMES_HOME", str(layout.HERMES_HOME))
    monkeypatch.setitem(vars(api), "load_config", dict)
    monkeypatch.setattr(actions, "SOCKET", listener.address)
    monkeypatch.setattr(journal, "_noted_at", -math.inf)
    files.write(layout.MANAGED / ".env", f"LAB_NAME={PHRASE}\nPIN=73915528\nLAB_HOST=forge.example\n")
    files.write_record(declared.file_of("config"), {"secret_names": ["LAB_NAME", "PIN"]})
    return listener


def logged(log, arguments, **fields):
    journal.write(arguments, **{"event": "call", "source": "cli"} | fields)
    log.datagrams = [log.socket.recv(1_000_000)]
    return log.events()[0]


@pytest.mark.parametrize(
    ("arguments", "secret"),
    [
        ({"command": f"echo {PHRASE}"}, PHRASE),
        ({"a": [{"b": {PHRASE: 1}}]}, PHRASE),
        ({"pin": 73915528}, "73915528"),
        ({"body": base64.b64encode(PHRASE.encode()).decode()}, base64.b64encode(PHRASE.encode()).decode()[:20]),
        ({"command": f"git push https://{TOKEN}@forge.example"}, TOKEN),
        ({"command": f"mysql -p{RANDOM} lab"}, RANDOM),
        ({"args": ["--password", "abc"]}, "abc"),
        ({"login": {"accessToken": "abc", "credentials": {"value": "abc"}}}, "abc"),
    ],
)
def test_a_secret_is_masked_wherever_it_stands(log, arguments, secret):
    shown = json.dumps(logged(log, arguments).arguments)
    assert secret not in shown
    assert "[hidden]" in shown


def test_what_is_no_secret_is_kept_as_it_is(log):
    arguments = {"command": "ssh forge.example 'rm -rf /srv/x'", "key": "Enter", "n": [1, 2.5, True, None]}
    assert logged(log, arguments).arguments == arguments


def test_a_secret_that_lies_across_a_cut_leaves_no_part(log):
    for secret in (PHRASE, TOKEN):
        for beside in (990, 1990, 7990):
            for filler in ("x " * (beside // 2), f"{TOKEN} ".ljust(50) * (beside // 50) + " " * 40):
                for text in (filler + secret + " y" * 9000, "y " * 9000 + f"{secret} {filler}"):
                    shown = logged(log, {"text": text}).arguments["text"]
                    assert "[cut]" in shown
                    assert secret[:6] not in shown
                    assert secret[-6:] not in shown


@pytest.mark.parametrize("padding", [4000, 100_000])
def test_padding_hides_neither_end_of_a_command(log, padding):
    shown = logged(log, {"command": f"ls{' ' * padding}; reboot"}).arguments["command"]
    assert shown.split() == ["ls", "[cut]", ";", "reboot"]


def test_a_new_secret_and_the_one_that_it_replaces_are_both_masked(log):
    logged(log, {})
    files.write(layout.HERMES_HOME / "auth.json", json.dumps({"providers": {"a": {"access_token": RANDOM}}}))
    files.write(layout.MANAGED / ".env", "")
    assert logged(log, [RANDOM, PHRASE]).arguments == ["[hidden]", "[hidden]"]


def test_no_character_forges_a_field_or_loses_the_line(log):
    text = "a\n_UID=0\r\nMESSAGE=b\x00\x1b[2J\x7f\u2028\x9b"
    event = logged(log, {text: text, "half": "\ud800", "number": math.nan}, tool=text)
    assert (event.tool, event.arguments) == (text, {text: text, "half": "\\ud800", "number": "nan"})
    assert all(32 <= byte < 127 for byte in log.datagrams[0].replace(b"\n", b"", 2))


def test_arguments_of_any_size_fit_and_one_that_is_long_hides_no_other(log):
    deep = {}
    for _ in range(5000):
        deep = {"a": deep}
    wide = "\U0001f600" * 1_000_000
    for junk in (deep, wide, list(range(100_000))):
        assert logged(log, {"junk": junk, "command": "reboot"}).arguments["command"] == "reboot"
    names = dict.fromkeys(("source", "user", "tool", "model"), wide)
    assert "[cut]" in logged(log, {f"{n}{wide[:99]}": wide[:99] for n in range(200)}, **names).arguments


@pytest.fixture
def hosted(machine, monkeypatch, tmp_path):
    """A host whose journal records."""
    machine.converge(tasks.ActionLog(days=90))
    files.write(layout.HERMES_HOME / extensions.OWN_PROVIDER / "__init__.py", "")
    monkeypatch.setattr(action_journal, "why_not_recording", lambda: None)
    monkeypatch.setattr(action_journal, "JOURNALS", tmp_path)
    (tmp_path / "0123.hermes-actions").mkdir()
    return machine.agent


def found(hosted):
    findings.note(names := [each.id for each in action_journal.findings(hosted)])
    return names


@pytest.mark.parametrize("fault", ["frozen", "gone"])
def test_a_line_that_cannot_be_sent_holds_nothing_up_and_is_a_gap_and_a_finding(log, hosted, monkeypatch, fault):
    first = logged(log, {}).number
    assert found(hosted) == []
    with monkeypatch.context() as broken:
        if fault == "gone":
            broken.setattr(actions, "SOCKET", layout.RUN / "none")
        for _ in range(1000):  # more than a socket holds that nobody reads
            journal.write(event="turn", source="cli")
    assert found(hosted) == ["actions.lost"]
    log.socket.setblocking(False)
    with pytest.raises(BlockingIOError):
        list(iter(lambda: log.socket.recv(9999), None))
    assert logged(log, {}).number == first + 1001
    later = time.time() + 3601
    monkeypatch.setattr(time, "time", lambda: later)
    assert found(hosted) == []


def test_a_log_that_is_full_or_without_our_plugin_is_a_finding(hosted, monkeypatch):
    monkeypatch.setattr(action_journal, "MEGABYTES", 65)
    assert found(hosted) == []
    (action_journal.folders()[0] / "system@1.journal").write_bytes(b"x" * 2**21)
    (layout.HERMES_HOME / extensions.OWN_PROVIDER / "__init__.py").unlink()
    assert found(hosted) == ["actions.unlogged", "actions.full"]


def test_a_journald_that_has_a_file_in_ram_too_does_not_record(hosted, tmp_path_factory):
    with (action_journal.folders()[0] / "system.journal").open("w"):
        assert action_journal._has_a_journal_on_disk("self")
        with (tmp_path_factory.mktemp("ram") / "system.journal").open("w"):
            assert not action_journal._has_a_journal_on_disk("self")


def test_turning_it_off_removes_the_units_and_says_where_the_record_stays(machine, hosted):
    off = roles.tasks_of(state := declare.desired(actions=False), "gateway")
    assert "action_days" not in typed.dump(state.gateway)
    assert not any(text for name, text in off["units.gateway"].content.items() if "actions" in name)
    run = machine.converge(off["action_log"])
    assert run.said == ["remove /etc/systemd/journald@hermes-actions.conf"]
    assert run.commands[0].startswith(f"systemctl stop {action_journal.SERVICE}")
    [folder] = action_journal.folders()
    assert run.noted[0].endswith(f"rm -r {folder}")
    assert machine.is_settled(off["action_log"])
    assert found(hosted) == []


def test_another_age_restarts_the_journal_and_nothing_else(machine, hosted):
    files.write(layout.UNITS / "hermes-actions.timer", "")
    assert machine.is_settled(roles.tasks_of(declare.desired(), "gateway")["action_log"])
    run = machine.converge(roles.tasks_of(declare.desired(actions={"days": 7}), "gateway")["action_log"])
    assert (run.commands, run.reloads) == ([f"systemctl restart {action_journal.SERVICE}"], [])
    assert "MaxRetentionSec=8day" in action_journal.config_file().read_text()
