"""`audit --deep` finds the value of a current secret in the history, the logs and the brain, and nothing else."""

import gzip
import json
import os
import sqlite3
import tracemalloc
from contextlib import closing, contextmanager
from io import BytesIO
from types import SimpleNamespace

import pytest

from hermesctl import audit
from hermesctl.audit import deep
from hermesctl.base import envfile, files, process
from hermesctl.contract import layout
from hermesctl.hermes import root_secrets
from hermesctl.services import leaks
from support import findings, tools

KEY, AWKWARD, TOKEN, RESTIC = (f"{each}-9f27c1d04b" for each in ("lab", 'a"b\\é', "oauth", "restic"))
HEARTBEAT = "https://beat.example/ping/" + "3f9a1c77e2b04d5a8c61"
SETTINGS = {
    "SHORT_TOKEN": "abc",
    "LOCAL_API_KEY": "not-needed",
    "MATRIX_HOMESERVER": "matrix.example.org",
    "SIGNAL_ACCOUNT": "+15550100123",
    "TELEGRAM_HOME_CHANNEL": "100000001",
    "GOOGLE_CREDENTIALS": "/home/hermes/google.json",
    "LAB_BASE_URL": "https://lab.example/v1/" + "0a1b2c3d4e5f60718293a4b5",
}


@pytest.fixture
def host(machine, monkeypatch):
    home, machine.journals, really = layout.HERMES_HOME, {}, process.streaming
    variables = {"LAB_KEY": KEY, "AWKWARD": AWKWARD, "DB": "postgres://me:" + "Zk81mq0Pw@db:5432/production_database"}
    files.write(layout.MANAGED / ".env", envfile.render(variables | SETTINGS))
    files.write_json(home / "auth.json", {"providers": {"codex": {"refresh_token": TOKEN}}})
    root_secrets.keep(root_secrets.BACKUP, {"RESTIC_PASSWORD": RESTIC})
    root_secrets.keep(root_secrets.ALERTS, {"hermes_alerts.heartbeat": HEARTBEAT})

    @contextmanager
    def journal(command):
        yield BytesIO(machine.journals.get(command[-1], "").encode())

    monkeypatch.setattr(process, "streaming", lambda words, *env: really(words, *env) if env else journal(words))
    return machine


def found(host):
    context = SimpleNamespace(agent=host.agent, home=layout.HERMES_HOME)
    listed = list(deep.leaked_secrets(context))
    findings.note(each.id for each in listed)
    said = [host.plain(f"{each.id}: {each.message}").replace("/home/hermes/", "") for each in listed]
    assert not [value for value in (KEY, AWKWARD, TOKEN, RESTIC, HEARTBEAT) if value in str(said)]
    return said


def history():
    connection = sqlite3.connect(layout.HERMES_HOME / "state.db", isolation_level=None)
    connection.executescript("PRAGMA journal_mode=WAL; CREATE TABLE messages (session_id, content)")
    return closing(connection)


def test_settings_and_plain_values_raise_no_alarm(host):
    text = " ".join([*SETTINGS.values(), "postgres://me:***@db:5432/production_database https://beat.example/ping/"])
    files.write(layout.HERMES_HOME / "logs/agent.log", text)
    assert found(host) == [
        "secrets.searched: Secrets that were searched for: 6. "
        "Too short or too plain to tell: LOCAL_API_KEY, SHORT_TOKEN."
    ]
    assert (deep.leaked_secrets in audit.DEEP, deep.leaked_secrets in audit.WITH_SERVERS) == (True, False)


def test_the_history_is_searched_with_its_wal_across_pages_and_through_json(host):
    with history() as live:
        live.execute("INSERT INTO messages VALUES ('long', ?)", ["x" * 9000 + KEY + "y" * 4085])
        assert KEY.encode() not in (layout.HERMES_HOME / "state.db-wal").read_bytes(), "it lies across two pages"
        live.execute("INSERT INTO messages VALUES ('s1', ?)", [json.dumps({"arguments": json.dumps([AWKWARD])})])
        live.execute("INSERT INTO messages VALUES ('gone', ?)", [TOKEN])
        live.execute("DELETE FROM messages WHERE session_id = 'gone'")
        files.write(layout.HERMES_HOME / "sessions/a.jsonl", json.dumps(HEARTBEAT.rpartition("/")[2]))
        findings.expect(
            found(host),
            r"secrets.leaked: The value of LAB_KEY is in the chat history: state.db \(session long\)",
            r"secrets.leaked: The value of AWKWARD is in the chat history: state.db \(session s1\)",
            r"secrets.leaked: .*codex.refresh_token of auth.json is in the chat history: .hermes/state.db-wal",
            r"secrets.leaked: .* hermes_alerts.heartbeat is in the chat history: .hermes/sessions/a.jsonl",
        )


def test_the_logs_are_searched_in_bounded_memory(host):
    tools.run("mkdir", "-p", host.agent.ssh_key.parent)
    tools.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", host.agent.ssh_key)
    logs, key = layout.HERMES_HOME / "logs", host.agent.ssh_key.read_text().splitlines()
    files.write(logs / "agent.log.1.gz", gzip.compress(b"x" * (20 * leaks.CHUNK - 5) + KEY.encode(), 1))
    files.write(logs / "public.log", host.agent.public_key() + key[0] + key[1])
    files.write(layout.HERMES_HOME / "cron/output/a1/1.md", "\n".join(f"  {n}| {line}" for n, line in enumerate(key)))
    os.mkfifo(logs / "pipe")
    (logs / "circle").symlink_to(logs)
    host.journals = {"--output=cat": RESTIC, "--namespace=hermes-actions": "Zk81mq0Pw"}
    tracemalloc.start()
    said, (_, peak) = found(host), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10 * leaks.CHUNK
    assert [each.removeprefix("secrets.leaked: The value of ") for each in said[:-1]] == [
        "DB is in the logs: the action log.",
        "LAB_KEY is in the logs: .hermes/logs/agent.log.1.gz.",
        "RESTIC_PASSWORD is in the logs: the journal.",
        "the SSH private key is in the logs: .hermes/cron/output/a1/1.md.",
    ]


def test_the_brain_is_searched_with_all_of_its_history(host):
    files.write((brain := layout.HOME / "brain") / "skills/note.md", KEY)
    (layout.HERMES_HOME / "skills").symlink_to(brain / "skills")
    script = f"""
        git init -qb old; git add .; git commit -qm one; git rm -qr skills; git commit -qm {RESTIC}
        git checkout -q --orphan main; git commit -q --allow-empty -m new
        mkdir skills; echo {TOKEN} > skills/new.md; ln -s {layout.MANAGED}/.env env
    """
    who = {f"GIT_{role}_{part}": "a" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
    tools.run("sh", "-ec", script, cwd=brain, env=who)
    findings.expect(
        said := found(host),
        r"secrets.leaked: .* LAB_KEY is in the brain: skills/note.md in the git commit \w+\.$",
        r"secrets.leaked: .* RESTIC_PASSWORD is in the brain: the git commit \w+\.$",
        r"secrets.leaked: .* of auth.json is in the brain: brain/skills/new.md\.$",
    )
    assert len(said) == 4
    for each in (brain / ".git/objects").glob("??/*"):
        each.write_bytes(b"damaged")
    findings.expect(found(host), "audit.incomplete: Not searched for secrets: the git history of brain")


def test_a_place_that_cannot_be_read_is_said_and_hides_no_other(host):
    files.write(layout.HERMES_HOME / "state.db", "no database " * 100 + KEY)
    for name in ("old.gz", "old.zst"):
        files.write(layout.HERMES_HOME / "logs" / name, "cut")
    findings.expect(found(host), r"audit.incomplete: .*old.gz .*old.zst .*state.db \(", "secrets.leaked: .*LAB_KEY")
