"""Backups to an append-only server, restores in place, and moving in."""

import json
import os
import threading
import time

import pytest

from support import findings, forge, restic, tools
from support.lab import HOME, eventually

# A restore, killed just before it starts a command or renames a file that has the mark in its arguments.
KILLED = """
import os, sys
sys.path.append("/usr/local/bin/hermesctl")
from hermesctl.commands import restore
def kill(event, arguments):
    if event in ("subprocess.Popen", "os.rename") and marks[0] in str(arguments[:2]):
        marks.pop(0)
        marks or os.kill(os.getpid(), 9)
marks = sys.argv[1:]
sys.addaudithook(kill)
restore.main(None, is_confirmed=True)
"""
AGE_THE_JOBS = """
from cron import jobs
jobs.create_job(name="own", schedule="every 9d", prompt="own work", deliver="telegram")
jobs.create_job(name="once", schedule="30m", prompt="only once", deliver="telegram")
jobs.save_jobs([job | {"next_run_at": "2020-01-01T00:00:00+00:00"} for job in jobs.load_jobs()])
"""
OVER_SFTP = """
import sys
sys.path.append("/usr/local/bin/hermesctl")
from dataclasses import replace
from hermesctl.services.backup import restic, snapshots, state
secrets = {"RESTIC_PASSWORD": sys.argv[1], "RESTIC_SSH_KEY": open("/root/key").read().strip()}
settings = replace(state.settings(), repository="sftp:git@127.0.0.1:backups", env={n: "${%s}" % n for n in secrets})
print(snapshots.listed(restic.Restic(settings, secrets))[0].kind)
"""
EVERYTHING = "find /home/hermes -type f -not -path '*/.hermes/*' | sort | xargs sha256sum; ls -A /home/.hermes-backup"


@pytest.fixture(autouse=True)
def _carry_on(lab):
    lab.keep()
    restic.declare(lab)


def in_the_repository(lab, line):
    return lab.sh(f"RESTIC_PASSWORD={restic.PASSWORD} restic --no-cache --repo {restic.SERVED} {line}")


def login(token, refreshed):
    return json.dumps({"providers": {"nous": {"access_token": token, "last_refresh": f"{refreshed}-01-01T00:00:00Z"}}})


def test_a_converge_opens_the_repository_and_the_agent_gets_none_of_its_secrets(lab):
    restic.copy_into(lab.container, ["tar", "-cC", restic.empty_repository(), "."], restic.SERVED)
    restic.serve(lab)
    said = lab.converge("--diff")
    assert ("No backup of this agent has been restored yet" in said.text, restic.PASSWORD in said.text) == (True, False)
    assert "03:30:00" in lab.sh("systemctl show --value --property=NextElapseUSecRealtime hermes-backup.timer")
    everywhere = "/etc/hermes /etc/systemd/system /var/lib/hermes-host /home/hermes"
    assert lab.as_agent(f"grep -rlsF -e {restic.PASSWORD} -e {restic.LOGIN} {everywhere} || true") == ""
    assert "Only root" in lab.as_agent("hermesctl backup 2>&1 || true")


def test_with_a_chat_writing_throughout_each_backup_restores(lab):
    lab.sh("echo only-for-root > /root/secret; install -m 600 /root/secret /home/hermes/roots")
    lab.as_agent("ln -s /root/secret link; mkdir -p .cache work; echo 1 > .cache/cached; echo 1 > work/file")
    is_over = threading.Event()

    def chat():
        while not is_over.is_set():
            lab.reply(lab.tell(text := f"chatter {time.time()}"), text)

    (chatting := threading.Thread(target=chat)).start()
    started = lab.unit("InvocationID")
    try:
        lab.sh("systemctl start hermes-backup.service")
        for _ in range(2):
            assert "Backed up" in lab.sh("hermesctl backup")
            said = lab.hermes_host("backup", "hermes", "--check")
            assert "Its databases are sound, and Hermes opens the history" in said.stdout, said.output
        assert chatting.is_alive()
    finally:
        is_over.set()
        chatting.join()
    assert lab.unit("InvocationID") == started
    assert "is append-only. Prune on the machine that serves it" in said.stdout
    report = lab.ssh("hermesctl", "audit", "--json").stdout
    findings.expect(findings.notable(report), r"backup.partial: .*/home/hermes/roots \(the agent cannot read it\)")
    assert "backup.unpruned" in [each["id"] for each in json.loads(report)["findings"]]
    names = in_the_repository(lab, "ls latest").splitlines()
    assert {"/hermes/work/file", "/hermes/link", "/hermes/.ssh/id_ed25519"} <= set(names)
    assert [name for name in names if name.endswith(("/roots", "/cached", "-wal", "secrets.json"))] == []
    lab.sh("rm /home/hermes/roots /home/hermes/link")

    # The advice works as it stands.
    in_the_repository(lab, said.stdout.partition("--repo FOLDER")[2].splitlines()[0])
    assert "append-only" not in lab.sh("hermesctl backup --check")


def test_a_failed_backup_is_told_and_a_failed_restore_changes_nothing(lab):
    before, started = lab.sh(EVERYTHING), lab.unit("InvocationID")
    lab.sh("systemctl stop rest")
    for command in ("backup", "restore --yes"):
        said = lab.ssh("hermesctl", *command.split())
        assert (said.returncode, "cannot be reached" in said.stderr, "8b2f" in said.output) == (1, True, False)
    told = lab.tell("", user=555)
    lab.sh("systemctl start rest; hermesctl run-monitor")
    lab.reply(told, "backup.failed")
    assert lab.ssh("hermesctl", "status").returncode == 1
    asked = lab.hermes_host("restore", "hermes")
    assert (asked.returncode, "It replaces all of /home/hermes" in asked.stdout) == (1, True)
    assert (lab.sh(EVERYTHING), lab.unit("InvocationID")) == (before, started)


def test_a_restore_that_is_killed_leaves_the_old_home_or_the_new_and_the_declaration_rules(lab):
    lab.sh("systemctl stop hermes-gateway")
    lab.in_hermes(AGE_THE_JOBS)
    lab.as_agent(f"""umask 77; echo then > work/file; echo then > {HOME}/state-of
    echo '{login("spent", 2020)}' > {HOME}/auth.json; echo REVOKED_KEY=1 >> {HOME}/.env
    mkdir -p {HOME}/platforms/pairing; echo '{{"666": {{}}}}' > {HOME}/platforms/pairing/telegram-approved.json
    echo GATEWAY_ALLOW_ALL_USERS=true >> {HOME}/.env; echo 'command_allowlist: [rm]' >> {HOME}/config.yaml
    echo 'The old line.' > {HOME}/memories/MEMORY.md; echo 'Unsynced then.' > {HOME}/memories/USER.md""")
    lab.sh("hermesctl backup")
    lab.as_agent(f"""echo now > work/file; echo now > {HOME}/state-of; echo '{login("fresh", 2021)}' > {HOME}/auth.json
    rm -r {HOME}/platforms/pairing {HOME}/cron/jobs.json; sed -i '/ALLOW_ALL\\|REVOKED/d' {HOME}/.env
    rm {HOME}/config.yaml; git -C hermes-config checkout -q .; echo Damage. > {HOME}/SOUL.md""")
    forge.push(lab, "brain", "memories/MEMORY.md", "The newer line.\n")
    calls = len(lab.control("model/calls"))

    for marks, state in (("restore.json restore.json", "now"), ("replaced-", "then"), ("'restart'", "then")):
        killed = lab.container.attempt("python3", "-c", KILLED, *marks.split())
        assert killed.returncode == -9, killed.stderr
        assert lab.as_agent(f"cat work/file {HOME}/state-of").split() == [state, state]
        if state == "now":  # a second run that cannot go on gives the old agent back
            assert lab.ssh("hermesctl", "restore", "abcd1234").returncode == 2
            assert "restore" not in lab.sh("cd /var/lib/hermes-host; ls; cat hold.json")
    assert "hermes-host restore hermes" in lab.playbook(tags="cron").text
    said = lab.sh("hermesctl restore --yes")

    for words in ("finishes that one", "REVOKED_KEY", "command_allowlist", "pairing of 666", "The audit passes"):
        assert words in said
    assert lab.sh(f"grep -E 'REVOKED|ALLOW_ALL|command_allowlist' {HOME}/.env {HOME}/config.yaml || true") == ""
    assert lab.sh("cat /home/.hermes-backup/replaced-*/hermes/work/file") == "now"
    assert "fresh" in lab.sh(f"cat {HOME}/auth.json")
    assert lab.as_agent(f"cat {HOME}/memories/MEMORY.md {HOME}/memories/USER.md") == "The newer line.\nUnsynced then."
    assert "Damage" not in lab.as_agent(f"cat {HOME}/SOUL.md") + forge.git(lab, "brain", "show main:SOUL.md")
    side = said.partition("on its branch ")[2].split(".\n")[0]
    assert forge.git(lab, "brain", f"show {side}:memories/MEMORY.md") == "The old line."
    assert "from long ago" in str(lab.rows("SELECT content FROM messages"))
    eventually(lambda: lab.sh(f"ls {HOME}/cron/ticker_* 2>&- || true"))
    assert [(job["last_run_at"], job["enabled"]) for job in map(lab.jobs().get, ("own", "once"))] == [
        (None, True),
        (None, False),
    ]
    assert lab.control("model/calls", since=calls) == []
    assert (lab.audit(), "You said: hello" in lab.ask("hello")) == ([], True)


def test_a_home_that_the_launcher_would_refuse_is_not_put_in_place(lab):
    opened = "s/^telegram:$/&\\n  group_allowed_chats: [-666]/"
    lab.as_agent(f"sed -i '{opened}' {HOME}/config.yaml; echo bad > work/file")
    lab.sh("hermesctl approve telegram.group_allowed_chats; hermesctl backup")
    lab.as_agent(f"sed -i /group_allowed_chats/d {HOME}/config.yaml; echo good > work/file")
    said = lab.ssh("hermesctl", "restore", "--yes")
    assert said.returncode == 1, said.output
    assert ("the chat -666 gets in" in said.stderr, "Nothing was changed" in said.stderr) == (True, True)
    assert (lab.as_agent("cat work/file"), "You said: still" in lab.ask("still")) == ("good", True)


def test_a_repository_over_sftp_with_a_key_from_the_vault(lab):
    lab.sh("ssh-keygen -qt ed25519 -N '' -f /root/key; cat /root/key.pub >> /home/git/.ssh/authorized_keys")
    lab.sh(f"cp -r {restic.SERVED} /home/git/backups; chown -R git: /home/git/backups")
    assert lab.container.run("python3", "-c", OVER_SFTP, restic.PASSWORD).startswith("regular")
    lab.sh("rm -r /home/git/backups /root/key*")


def test_moving_in_over_ssh(lab, tmp_path):
    (tmp_path / "ssh").write_text(f'#!/bin/sh\nexec /usr/bin/ssh -F {lab.container.ssh_config} "$@"\n')
    (tmp_path / "ssh").chmod(0o755)
    where, machine = {"env": {"PATH": f"{tmp_path}:{tools.BIN}:{os.environ['PATH']}"}}, f"ssh://{lab.container.name}"
    running = lab.hermes_host("move-in", "hermes", "--from", machine + HOME, **where)
    assert (running.returncode, "is running" in running.stderr) == (1, True), running.output

    lab.ask("said on the old machine")
    # As a kill leaves it, with the last messages only in the -wal file.
    lab.sh(f"""mkdir /root/.hermes; cd /root/.hermes; cp -rL {HOME}/config.yaml {HOME}/state.db* {HOME}/cron .
    mkdir memories scripts; echo 'Known on the old machine.' > /root/elsewhere; ln -s /root/elsewhere memories/MEMORY.md
    echo 'echo hi' > scripts/hi.sh; chmod +x scripts/hi.sh; echo '{login("moved", 2022)}' > auth.json; echo OLD=1 > .env
    sed -i 's/"own"/"old"/; s/"id": "./"id": "x/' cron/jobs.json""")
    lab.ask("said on the new host")
    old = "cd /root/.hermes; find . -printf '%p %T@\n' | sort; cat state.db* | sha256sum"
    before = lab.sh(old)
    said = lab.hermes_host("move-in", "hermes", "--from", machine, **where)
    assert (said.returncode, "The audit passes" in said.stdout, lab.sh(old)) == (0, True, before), said.output
    history = str(lab.rows("SELECT content FROM messages"))
    assert ("on the old machine" in history, "on the new host" in history) == (True, False)
    assert forge.git(lab, "brain", "show main:memories/MEMORY.md") == "Known on the old machine."
    assert {"own", "old", "brain-sync"} <= lab.jobs().keys()
    assert (
        lab.as_agent(f"{HOME}/scripts/hi.sh; grep -c moved {HOME}/auth.json; grep OLD {HOME}/.env || true") == "hi\n1"
    )
    assert "the job once" in tools.run("hermes-host", "init", tmp_path / "lab", "--from", machine, **where)
    lab.sh("rm -r /root/.hermes")
