"""The action log in systemd's real journal."""

import json

from support import findings
from support.lab import HOME, call, eventually

JOURNAL = "journalctl --namespace=hermes-actions"
UNITS = "systemd-journald@hermes-actions.service systemd-journald@hermes-actions.socket"
BY_HAND = "/run/systemd/journald@hermes-actions.conf.d"
FORGET = f"sed -i -E 's/(\"unlogged_at\": *)[0-9]+/\\10/' {HOME}/hermes-host/traffic.json /run/hermes-gateway/live.json"


def commands(lab):
    lines = lab.sh(f"{JOURNAL} --output=cat --identifier=hermes-action").splitlines()
    return [json.loads(line)["arguments"].get("command") for line in lines if '"event":"call"' in line]


def faults(lab):
    return " ".join(findings.notable(lab.container.attempt("hermesctl", "status", "--json").stdout))


def test_the_record_is_roots_and_a_journal_that_fails_is_a_finding_that_fails_no_turn(lab):
    lab.ask(call("terminal", command=f"echo first {lab.settings['hermes_secrets']['TELEGRAM_BOT_TOKEN']}"))
    eventually(lambda: "echo first [hidden]" in commands(lab))
    folder = lab.sh("echo /var/log/journal/*.hermes-actions")
    for attempt in (f"ls {folder}", f"cat {folder}/system.journal", f"{JOURNAL} --rotate", f"mv {folder} {folder}.x"):
        assert not lab.succeeds(f"runuser -u hermes -g hermes -G systemd-journal -- {attempt}")
    lab.sh("systemctl start hermes-actions.service")  # the timer's work: only a closed file can expire
    assert lab.sh(f"ls {folder}/system@*.journal")
    journald = lab.sh("systemctl show --value --property=MainPID systemd-journald@hermes-actions")
    assert lab.succeeds(f"test -d /proc/{journald}/root/run/log -a ! -w /proc/{journald}/root/run/log")

    try:
        lab.sh(f"mkdir {BY_HAND}; printf '[Journal]\\nStorage=none\\n' > {BY_HAND}/a.conf")
        lab.sh("systemctl restart systemd-journald@hermes-actions")
        assert "actions.unlogged: Nothing is written to the action log" in faults(lab)
        lab.sh(f"systemctl mask --now {UNITS}")
        assert "second" in lab.ask(call("terminal", command="echo second"))
        assert "actions.lost" in faults(lab)
        assert "actions.unlogged" in " ".join(lab.audit())
    finally:
        lab.sh(f"rm -rf {BY_HAND}; {FORGET}")
        mending = lab.converge(tags="gateway")
    assert mending.changes == ["restart the journal of the action log"]
    lab.ask(call("terminal", command="echo third"))
    eventually(lambda: commands(lab)[-2:] == ["echo first [hidden]", "echo third"])
    assert "actions." not in faults(lab)
