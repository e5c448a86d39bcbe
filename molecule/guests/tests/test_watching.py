"""Each fault on the live gateway, with the alert that arrives at a real ntfy server, and the one that clears it."""

import json
import subprocess

import pytest
import yaml

from hermes_host.commands.try_ import services
from support import findings, monitors, tools
from support.lab import DISCORD_PORT, HOME, Lab, eventually

PRICE = {"input": 50_000, "output": 50_000}  # ten cents a call
REFUSAL = {"status": 401, "body": {"error": {"message": "Invalid API key"}}}
NO_CREDIT = {"status": 402, "body": {"error": {"message": "Insufficient credits"}}}
HURRY = "/srv/www/hurry"  # see sitecustomize.py


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    lab = Lab("guests", tmp_path_factory.mktemp("watching"))
    lab.monitors = monitors.Monitors(lab)
    services.start(lab.container, "login", "/opt/tests/login_server.py")
    lab.settings["hermes_models"] = [
        {"provider": "paid", "model": "dear", "base_url": "http://127.0.0.1:18080/paid/v1", "price": PRICE},
        *lab.settings["hermes_models"],
    ]
    lab.settings["hermes_config"]["agent"] = {"api_max_retries": 1}
    del lab.settings["hermes_chat"]["discord"]["home_channel"]  # each alert to a home channel starts a Hermes
    lab.settings["hermes_spend"] = {"daily_usd": 1000}
    lab.settings["hermes_secrets"] |= {"NTFY_URL": f"ntfy://{monitors.NTFY}/{monitors.TOPIC}"}
    heartbeat = f"http://{monitors.NTFY}/{monitors.BEAT}/trigger"
    lab.settings["hermes_alerts"] = {"notify": ["${NTFY_URL}"], "heartbeat": heartbeat, "metrics": True}
    # What other tests have been told.
    lab.sh("rm -f /run/hermes-host-check.json /var/lib/hermes-host/check.json /var/backups/hermes-host/check.json")
    lab.first_run = lab.converge("--diff")
    lab.ask("hello")
    yield lab
    lab.monitors.remove()
    lab.settings = Lab("guests", lab.scratch).settings
    lab.converge()
    left = "ls /usr/bin/apprise /usr/bin/prometheus-node-exporter /var/*/hermes-host/root-secrets.json || true"
    assert lab.sh(left) == ""


def check(lab, times=1):
    """Gives what has been told."""
    lab.sh("systemctl start hermes-watch.service;" * times)
    return findings.told(lab.monitors.news())


def hermes_host(lab, command, *arguments):
    return tools.attempt("hermes-host", command, "-i", lab.write_inventory(), *arguments)


def status(lab):
    result = lab.container.attempt("hermesctl", "status", "--json")
    findings.notable(result.stdout)
    return json.loads(result.stdout) | {"exit": result.returncode}


def wait_until_well(lab):
    eventually(lambda: status(lab)["healthy"], pause=2)


def wait_for_the_claim(lab, state):
    eventually(lambda: json.loads(lab.sh(f"cat {HOME}/gateway_state.json"))["platforms"]["telegram"]["state"] == state)


def test_the_urls_are_proved_and_roots_alone_and_a_well_agent_beats(lab):
    assert "Proved: hermes_alerts.notify[0] has taken a test message" in lab.first_run.text
    assert check(lab) == "This is a test. The alerts of this Hermes agent arrive here."
    assert lab.monitors.news(monitors.BEAT)
    places = "/etc /run /home /var/lib/hermes-host /var/lib/prometheus"
    assert lab.as_agent(f"grep -rlsD skip -e {monitors.TOPIC} -e {monitors.BEAT} {places} || true") == ""
    said = lab.first_run.output + lab.sh("journalctl -u 'hermes-*'")
    assert [secret for secret in (monitors.TOPIC, monitors.BEAT) if secret in said] == []
    assert lab.as_agent(f"curl -s -m 5 {monitors.NTFY}/v1/health || echo closed") == "closed"
    assert lab.sh("systemctl is-active hermes-watch.timer") == "active"


def test_revoked_tokens(lab):
    started, since = lab.unit("InvocationID"), len(lab.control("telegram/sent"))
    lab.control("telegram/script", any=401)
    lab.control("discord/script", DISCORD_PORT, is_revoked=True)
    try:
        told = check(lab, 3)
        assert [told.count(f"platform.token: {name} rejects") for name in ("telegram", "discord")] == [1, 1]
        assert (status(lab)["exit"], lab.monitors.news(monitors.BEAT), lab.unit("InvocationID")) == (1, "", started)
    finally:
        lab.control("telegram/script")
        lab.control("discord/script", DISCORD_PORT, is_revoked=False)
    told = check(lab, 2)  # the gateway stays deaf, and calls that connected
    wait_until_well(lab)
    told += check(lab)
    assert [told.count(f"platform.token ({name}) has cleared") for name in ("telegram", "discord")] == [1, 1]
    assert "telegram rejects the bot token" in str(lab.control("telegram/sent", since=since))  # late, but not lost
    assert "You said: back" in lab.ask("back")


def test_an_outage_that_outlasts_the_gateways_retries(lab):
    started = lab.unit("InvocationID")
    lab.sh(f"touch {HURRY}")
    lab.control("telegram/script", any=0)
    try:
        wait_for_the_claim(lab, "retrying")
        assert (check(lab, 3).count("platform.unreachable: telegram"), lab.unit("InvocationID")) == (1, started)
    finally:
        lab.control("telegram/script")
        lab.sh(f"rm {HURRY}")
    check(lab, 2)
    wait_until_well(lab)
    assert "You said: there again" in lab.ask("there again")
    assert "platform.unreachable (telegram) has cleared" in check(lab)


def test_a_second_program_on_the_same_token_and_a_crash(lab):
    lab.control("telegram/script", getUpdates=409)
    try:
        eventually(lambda: status(lab)["platforms"]["telegram"] == "in conflict", pause=1)
        assert check(lab, 3).count("platform.conflict") == 1
        assert "gets no updates from telegram" in hermes_host(lab, "restart", "hermes").stderr
    finally:
        lab.control("telegram/script")
    lab.sh("systemctl kill --signal=KILL hermes-gateway")
    eventually(lambda: lab.unit("NRestarts") == "1" and lab.unit("ActiveState") == "active")
    lab.as_agent(f'sed -i \'s/"at": 1/"at": /\' {HOME}/hermes-host/traffic.json')  # long ago
    wait_until_well(lab)
    told = check(lab)
    assert ("platform.conflict (telegram) has cleared" in told, "gateway.crashed: The gateway crashed" in told) == (
        True,
        True,
    )
    lab.sh("""sed -i 's/crashed_at": 1/crashed_at": /' /run/hermes-host-check.json""")
    assert "gateway.crashed has cleared" in check(lab)


def test_a_frozen_gateway_and_an_alert_that_has_to_wait(lab):
    lab.sh(f"systemctl stop ntfy; kill -STOP {lab.unit('MainPID')}")
    assert (status(lab)["gateway"], status(lab)["exit"]) == ("frozen", 1)
    lab.sh("systemctl start hermes-watch")
    wait_until_well(lab)
    lab.sh("systemctl start hermes-watch")
    assert {"alert.undelivered", "alert.heartbeat"} >= {each["id"] for each in status(lab)["findings"]} != set()
    lab.sh("systemctl start ntfy")
    lab.monitors.wait_for_ntfy()
    told = check(lab, 3)
    assert (told.count("Failure: gateway.frozen"), told.count("gateway.frozen has cleared")) == (1, 1)


def test_a_fallback_and_then_no_model_at_all(lab):
    lab.script(dear=NO_CREDIT)
    try:
        lab.ask("a private word")
        shown = hermes_host(lab, "status")
        assert (shown.returncode, "primary over quota" in shown.stdout) == (0, True)
        assert "another version" not in shown.stderr
        lab.script(dear=REFUSAL, shared=REFUSAL)
        lab.tell("another private word")
        lab.tell("let me in", user=555)
        eventually(lambda: not status(lab)["healthy"], pause=1)
        lab.tell_discord("and me", user="100000000000000077")
        shown = hermes_host(lab, "status", "hermes")
        assert shown.returncode == 1
        for text in ("got no answer from any model", "the user 100000000000000077 on discord", "Last reply out:  20"):
            assert text in shown.stdout
        told = check(lab)
        assert (told.count("model.fallback"), told.count("model.unanswered"), "private" in told) == (1, 1, False)
    finally:
        lab.script()
    lab.reply(lab.tell("/new"), "", seconds=30)  # or Hermes would stay on the fallback for a minute
    eventually(lambda: "model dear" in lab.ask("better?"), pause=5)
    assert check(lab).count("has cleared") == 2


def test_restart_waits_for_a_turn_and_logs_show_both_sources_without_secrets(lab):
    line = ("hermes-host", "logs", "-i", lab.write_inventory(), "hermes", "-f", "--since", "10min")
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as following:
        lab.script(dear={"delay": 12})
        sent = lab.tell("take your time")
        [turn] = eventually(lambda: status(lab)["running"], pause=1)
        assert turn["model"] == "dear on paid"
        result = hermes_host(lab, "restart", "hermes")
        lab.script()
        assert (result.returncode, "Connected: discord, telegram" in result.stdout) == (0, True)
        assert "You said: take your time" in str(sent())
        secrets = f"discord-secret-91bd 123456789:AAEold-token_that_was_replaced {monitors.TOPIC}x"
        stamp = "$(date '+%F %T'),000"
        lab.as_agent(f'echo "{stamp} ERROR test: {secrets}" | tee -a {HOME}/logs/agent.log {HOME}/logs/errors.log')
        lab.as_agent(f'sleep 1; echo "{stamp} INFO test: the end" >> {HOME}/logs/agent.log')
        shown = []
        while "the end" not in (read := following.stdout.readline()):
            assert read
            shown.append(read)
        following.stdout.close()
        lab.as_agent(f'echo "{stamp} INFO test: unread" >> {HOME}/logs/agent.log')
    assert [each.split(": ", 2)[2][:17] for each in shown if "ERROR test" in each] == ["[hidden] [hidden]"]
    assert {"hermes-gateway:", "hermes-watch:", "hermesctl:", "agent.log:"} <= {each.split()[2] for each in shown}
    assert "telegram-secret" not in "".join(shown)
    assert hermes_host(lab, "logs", "hermes", "--since", "$(id)").returncode == 2


def test_a_database_that_outgrows_the_disk(lab):
    lab.as_agent(f"truncate -s 1T {HOME}/state.db.large")
    told = check(lab)
    lab.as_agent(f"rm {HOME}/state.db.large")
    assert ("Warning: database.growing" in told, "database.growing has cleared" in check(lab)) == (True, True)


def test_the_cap_a_login_and_what_prometheus_sees(lab):
    def paid_calls():
        return [call["model"] for call in lab.control("model/calls")].count("dear")

    lab.monitors.start_prometheus()
    [host] = json.loads(hermes_host(lab, "usage", "--json").stdout)["hosts"]
    by_model = {row["model"]: row for row in host["usage"] if row["source"] == "telegram"}
    assert (by_model["dear"]["usd"], by_model["shared"]["usd"]) == (pytest.approx(by_model["dear"]["calls"] / 10), None)
    assert all(word in hermes_host(lab, "usage", "hermes").stdout for word in ("####", "unknown", "Not counted"))

    lab.settings["hermes_spend"] = {"daily_usd": round(host["spend"]["daily"]["usd"] + 0.05, 2)}
    lab.settings["hermes_models"].append({"provider": "openai-codex", "model": "gpt-6-luna"})
    lab.converge()
    assert "Notice: spend.near" in check(lab)
    lab.ask("the last one")
    assert "Warning: spend.capped" in check(lab)
    lab.sh("systemctl restart hermes-gateway")
    before = paid_calls()
    assert ("model shared" in lab.ask("and now?"), paid_calls()) == (True, before)

    result = hermes_host(lab, "login", "hermes", "openai-codex")
    assert (result.returncode, "WXYZ-1234" in result.stdout, "Proved" in result.stdout) == (0, True, True), (
        result.output
    )
    check(lab)
    lab.sh(f"rm {HOME}/auth.json")
    assert "Warning: login.lost" in check(lab)
    lab.script(**{"gpt-6-luna": REFUSAL | {"status": 403}})
    result = hermes_host(lab, "login", "hermes", "openai-codex")
    lab.script()
    assert (result.returncode, "Proved" in result.stdout) == (1, False)
    assert "login.lost (openai-codex) has cleared" in check(lab)

    eventually(lambda: lab.monitors.query('ALERTS{alertname="HermesNearItsCap",alertstate="firing"}'))
    eventually(lambda: lab.monitors.query('hermes_probe_ok{model="gpt-6-luna"}') == [0])
    assert lab.monitors.query("sum(hermes_cost_usd_total)") == [pytest.approx(status(lab)["spend"]["daily"]["usd"])]
    assert lab.monitors.query("hermes_platform_up + on() group_left hermes_fallback_active") == [2, 2]
    lab.monitors.promtool("check metrics </var/lib/prometheus/node-exporter/hermes.prom")
    lab.sh("mv /var/lib/prometheus/node-exporter/hermes.prom /root")
    findings.expect(lab.audit(), "metrics.unserved")
    lab.sh(f"mv /root/hermes.prom /var/lib/prometheus/node-exporter; rm {HOME}/auth.json")


def test_each_rule_fires_and_none_for_a_well_agent(lab):
    well = {"hermes_check_timestamp_seconds": "0+60x20", "hermes_job_last_run_ok": "1x20", "hermes_spend_usd": "1x20"}
    well |= {"hermes_spend_cap_usd": "2x20", 'hermes_findings{id="undeclared.env",severity="warn"}': "1x20"}
    faults = {
        "HermesMetricsGone": {"hermes_check_timestamp_seconds": "0+60x3 stale"},
        "HermesCheckStopped": {"hermes_check_timestamp_seconds": "0x20"},
        "HermesFailure": {'hermes_findings{id="drift",severity="fail"}': "1x20"},
        "HermesWarning": {'hermes_findings{id="login.lost",severity="warn"}': "1x20"},
        "HermesJobFailed": {"hermes_job_last_run_ok": "0x20"},
        "HermesNearItsCap": {"hermes_spend_usd": "1.7x20"},
    }
    assert list(faults) == [rule["alert"] for rule in yaml.safe_load(monitors.RULES.read_text())["groups"][0]["rules"]]

    def case(name, series):
        expected = [{"labels": f'{{alertname="{name}"}}', "value": 1}] if name else []
        return {
            "input_series": [{"series": each, "values": values} for each, values in (well | series).items()],
            "promql_expr_test": [
                {"expr": "count by (alertname) (ALERTS)", "eval_time": "15m", "exp_samples": expected}
            ],
        }

    tests = [case(name, series) | {"interval": "1m"} for name, series in (faults | {"": {}}).items()]
    lab.container.put("/opt/monitors/tests.yml", json.dumps({"rule_files": ["rules.yml"], "tests": tests}).encode())
    assert "SUCCESS" in lab.monitors.promtool("test rules tests.yml")
