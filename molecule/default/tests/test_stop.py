import json
import re

from support import findings
from support.lab import HOME, call, eventually

_ALARM = re.compile(r": (gateway|agent)\.")
_STUBBORN = "sh -c 'trap \"\" TERM HUP INT; while :; do sleep 1001; done'"
_FORKING = "perl -e '$end = time + 120; while (time < $end) { exit if fork; select undef, undef, undef, 0.0002 }'"


def test_a_stop_ends_all_at_once_and_holds_until_the_start(lab):
    lab.tell(call("terminal", command="sleep 1002"))
    lab.as_agent(f"setsid --fork {_STUBBORN} >/dev/null 2>&1")
    lab.sh(f"systemd-run --quiet --uid=hermes --property=Restart=always {_STUBBORN}")
    eventually(lambda: lab.succeeds("pgrep -fx 'sleep 1002'"))
    assert "Only root" in lab.as_agent("hermesctl stop 2>&1 || true")
    lab.sh("hermesctl run-monitor")
    lab.as_agent(f"flock /tmp/forking {_FORKING} >/dev/null 2>&1")  # the lock is held while any child lives
    assert not lab.succeeds("flock --nonblock /tmp/forking true")

    assert "Nothing of it runs" in lab.hermes_host("stop", "hermes").stdout
    assert lab.succeeds("flock --nonblock /tmp/forking true")
    assert not lab.succeeds("pgrep --runstates=DRST -U hermes")
    assert "Only root" in lab.as_agent("hermesctl start 2>&1 || true")
    lab.container.stop()
    lab.container.start()
    lab.sh("systemctl start hermes-gateway")
    assert not lab.succeeds("systemctl start user@$(id -u hermes)"), "its timers would run"
    lab.sh("systemctl reset-failed 'user@*'")

    eventually(lambda: lab.succeeds("ss -Hltn sport = :18080 | grep -q ."))  # the stand-ins are back
    sent = lab.tell("sent meanwhile")
    value = "-".join(["rotated", "secret", "6e1d"])
    lab.settings["hermes_secrets"]["ROTATED_TOKEN"] = value
    lab.pass_on()
    result = lab.hermes_host("up", "--yes")
    assert (result.returncode, "The agent stays stopped" in result.output) == (0, True), result.output
    assert (lab.unit("ExecMainStartTimestampMonotonic"), value in lab.sh("cat /etc/hermes/.env")) == ("0", True)

    lab.sh(f"echo {value} | systemd-cat; journalctl --sync")
    lab.as_agent(f"echo {value} > {HOME}/logs/old.log")
    report = lab.ssh("hermesctl", "audit", "--deep", "--json").stdout
    lab.sh(f"rm {HOME}/logs/old.log")
    findings.expect(findings.notable(report), "secrets.leaked: .* ROTATED_TOKEN is in the logs: .*old.log, the journal")
    assert "agent.stopped" in [each["id"] for each in json.loads(report)["findings"]]
    assert value not in report
    assert not _ALARM.search(lab.sh("hermesctl run-monitor; hermesctl run-monitor"))

    assert "Started. Connected: " in lab.hermes_host("start", "hermes").stdout
    assert not _ALARM.search(lab.sh("hermesctl run-monitor"))
    assert "You said: after the stop" in lab.ask("after the stop")
    assert "meanwhile" not in str(sent())
    assert not lab.succeeds("pgrep -fx 'sleep 1002'")
