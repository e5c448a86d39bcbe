"""A change is proved, or it is rolled back."""

import json

from support import tools
from support.lab import HOME, UNDO_LOG, eventually, read_until

GUEST = 222
FILES = f"""cat {HOME}/config.yaml /etc/hermes/config.yaml /etc/systemd/system/hermes-[ga]*.* 2>&- || true
grep -v ALLOWED_USERS /etc/hermes/.env"""
ENGINE = "'^/usr/bin/python3 -Ic'"  # for pkill in the container
SILENCE = """table inet cut {
  chain in { type filter hook input priority 0; tcp dport 22 drop; }
  chain out { type filter hook output priority 0; tcp sport 22 drop; }
}"""
NO_SUCH_MODEL = {"status": 404, "body": {"error": {"message": "The model `shraed` does not exist."}}}


def test_a_mistyped_model_or_token_stops_the_run_before_any_change(lab):
    before, started = lab.sh(FILES), lab.unit("InvocationID")
    lab.script(shraed=NO_SUCH_MODEL)
    lab.settings["hermes_models"][0]["model"] = "shraed"
    lab.settings["hermes_config"]["timezone"] = "Europe/Oslo"
    result = lab.playbook()
    assert ("the primary fails. shraed on custom: entitlement" in result.text, result.changes) == (True, [])
    tokens = {"TELEGRAM_BOT_TOKEN": "100000000:rejected-a1b2c3", "DISCORD_BOT_TOKEN": "rejected-d4e5f6"}
    lab.settings["hermes_secrets"] |= tokens
    result = lab.playbook("-vvv", "--diff")
    assert [name for name in ("telegram", "discord") if f"{name} rejected the bot token" not in result.text] == []
    assert (result.returncode != 0, [token for token in tokens.values() if token in result.output]) == (True, [])
    assert (lab.sh(FILES), lab.unit("InvocationID")) == (before, started)
    lab.keep()  # as nothing has changed


def test_an_audit_that_fails_because_of_the_run_brings_everything_back_but_a_removed_guest(lab):
    lab.settings["hermes_cron"] = {"old": {"schedule": "every 9d", "script": "true"}}
    lab.converge(tags="cron")
    lab.sh("switch-model set switched --provider custom --no-probe")
    before, job = lab.sh(FILES), lab.jobs()["old"]
    lab.settings |= {"hermes_cron": {"new": {"schedule": "every 9d", "script": "true"}}, "hermes_audit": {"minutes": 9}}
    lab.settings["hermes_models"][0]["model"] = "another"
    lab.settings["hermes_secrets"]["DISCORD_BOT_TOKEN"] = "rotated-secret"
    # The writer works in a shell, but servers are proved inside the unit's sandbox.
    lab.sh("install -d -m 777 /srv/open-to-all")
    lab.as_agent("NEEDS_TO_WRITE=/srv/open-to-all/log /opt/tests/mcp_server.py")
    lab.settings["hermes_mcp_servers"] |= {
        "broken": {"command": "/bin/false"},
        "writer": {"command": "/opt/tests/mcp_server.py", "env": {"NEEDS_TO_WRITE": "/srv/open-to-all/log"}},
        "remote": {"url": "http://127.0.0.1:18100/mcp"},  # without its token
    }
    lab.settings["hermes_chat"]["telegram"]["guests"] = []
    said = lab.playbook().text
    for part in (
        *(f"mcp_servers.{name}: lists no tools" for name in ("broken", "writer", "remote")),
        "the old agent is answering",
        "shut out on telegram, until a run succeeds: 222",
    ):
        assert part in said, said[-1500:]
    assert (lab.sh(FILES), [each["id"] for each in lab.jobs().values()], lab.audit()) == (before, [job["id"]], [])
    assert (str(GUEST) in lab.sh("grep TELEGRAM_ALLOWED /etc/hermes/.env"), lab.succeeds(f"ls {UNDO_LOG}")) == (
        False,
        False,
    )
    assert "model switched. You said: back again" in lab.ask("back again")
    lab.sh("switch-model reset --no-probe")


def test_a_gateway_that_does_not_connect_brings_the_old_token_back(lab):
    before = lab.sh(FILES)
    lab.settings["hermes_secrets"]["TELEGRAM_BOT_TOKEN"] = "100000000:rejected-a1b2c3"
    result = lab.playbook("-e", "hermes_probe=false", tags="config")
    assert ("telegram rejected the bot token" in result.text, "the old agent is answering" in result.text) == (
        True,
        True,
    )
    assert (result.returncode != 0, "rejected-a1b2c3" in result.output, lab.sh(FILES)) == (True, False, before)
    lab.keep()


def test_a_file_that_root_has_left_in_the_home_does_not_keep_the_gateway_down(lab):
    lab.sh(f"touch {HOME}/.env; chown root {HOME}/.env; chmod 644 {HOME}/.env")
    lab.settings["hermes_config"]["display"]["compact"] = False
    try:
        assert "start the gateway: it was stopped for the change" in lab.converge("--diff", tags="config").text
    finally:
        lab.sh(f"chown hermes {HOME}/.env; chmod 600 {HOME}/.env")
    lab.pass_on()


def test_a_second_run_is_refused_the_timer_is_silent_and_a_run_that_is_killed_rolls_back(lab):
    before, since = lab.sh(FILES), lab.sh("date +@%s")
    lab.settings["hermes_config"]["timezone"] = "Europe/Oslo"
    with lab.running("ansible-playbook", "playbooks/site.yml") as first:
        # The engine is suspended while it stops the gateway for the new settings.
        stopping = "until [ $(systemctl is-active hermes-gateway) != active ]; do sleep 0.03; done"
        lab.sh(f"timeout 90 sh -c '{stopping}'; pkill -STOP -f {ENGINE}")
        try:
            sent = lab.tell("", user=555)
            lab.sh("systemctl start hermes-audit.service")
            second = lab.playbook(tags="cron")
            assert (second.returncode != 0, f"(process {first.pid}) has been" in second.text) == (True, True)
            assert (sent(), lab.unit("ActiveState")) == ([], "inactive")
            first.terminate()
            first.wait()
            lab.ssh("true")  # by when sshd has long heard of it
        finally:
            lab.sh(f"pkill -CONT -f {ENGINE}")
    eventually(lambda: not lab.succeeds(f"pgrep -f {ENGINE}"))
    assert "the old agent is answering" in lab.sh(f"journalctl --sync; journalctl -t hermesctl --since {since}")
    assert (lab.sh(FILES), lab.audit(), lab.succeeds(f"ls {UNDO_LOG}")) == (before, [], False)
    lab.keep()


def test_systemd_lets_converges_and_commands_start_our_services_as_often_as_they_like(lab):
    names = lab.sh("cd /etc/systemd/system; ls hermes-*.service").split()
    limits = {name: lab.sh(f"systemctl show --value --property=StartLimitIntervalUSec {name}") for name in names}
    assert limits == dict.fromkeys([*names, "hermes-way-back.service"], "0")


def test_the_unit_rolls_back_a_run_whose_process_on_the_host_is_killed(lab):
    before = lab.sh(FILES)
    lab.settings["hermes_config"]["timezone"] = "Europe/Oslo"
    with lab.running("ansible-playbook", "playbooks/site.yml") as run:
        eventually(lambda: lab.succeeds(f"grep Oslo {HOME}/config.yaml"), pause=0.05)
        lab.sh(f"pkill -KILL -f {ENGINE}")
        assert "The converge on the host ended with status" in run.stdout.read()
    eventually(lambda: "the old agent is answering" in lab.sh("journalctl -u hermes-way-back -n 3"))
    assert (lab.sh(FILES), "You said: after the kill" in lab.ask("after the kill")) == (before, True)
    lab.keep()


def test_up_shows_a_change_as_it_is_made_and_the_run_ends_by_itself_when_the_link_drops(lab):
    lab.settings["hermes_config"]["memory"] = {"memory_char_limit": 3100}
    with lab.running("hermes-host", "up", "--yes") as up:
        read_until(up, "config.yaml")
        lab.sh(f"echo '{SILENCE}' | nft --file -")
        try:
            assert lab.succeeds(f"ls {UNDO_LOG}"), "the change is shown only after the run"
            eventually(lambda: not lab.succeeds(f"ls {UNDO_LOG}"))
            assert (up.poll(), lab.config()["memory"]["memory_char_limit"]) == (None, 3100)
            assert "You said: without a link" in lab.ask("without a link")
        finally:
            lab.sh("nft delete table inet cut")
        assert "The audit passes" in up.stdout.read()
    lab.pass_on()
    lab.keep()


def test_the_rollback_outlasts_a_power_cut(lab):
    before = lab.sh(FILES)
    lab.settings["hermes_config"]["timezone"] = "Europe/Oslo"
    with lab.running("ansible-playbook", "playbooks/site.yml") as run:
        eventually(lambda: lab.succeeds(f"grep Oslo {HOME}/config.yaml"), pause=0.05)
        lab.container.stop(cleanly=False)
        run.communicate()
    lab.container.start()
    eventually(lambda: not lab.succeeds(f"ls {UNDO_LOG}"))
    assert (run.returncode != 0, lab.sh(FILES)) == (True, before)
    assert "You said: after the cut" in lab.ask("after the cut")
    lab.keep()


def test_with_nothing_to_change_up_is_brief_visits_the_host_once_and_looks_each_secret_up_once(lab):
    ssh, visits, lookups = (lab.scratch / name for name in ("ssh", "visits", "lookups"))
    ssh.write_text(f'#!/bin/sh\ncase "$*" in *"python3 -Ic"*) echo visit >>{visits}; esac\nexec ssh "$@"\n')
    ssh.chmod(0o755)
    lab.settings["ansible_ssh_executable"] = str(ssh)
    lab.settings["hermes_secrets"] = {
        name: f"{{{{ lookup('pipe', 'echo {name} >>{lookups}; echo {value}') }}}}"
        for name, value in lab.settings["hermes_secrets"].items()
    }
    lab.converge(tags="cron")  # after a reboot, the first run takes a second visit to send hermesctl
    for options in (["--yes"], []):
        visits.unlink()
        lookups.unlink()
        said = lab.hermes_host("up", *options)
        assert (said.returncode, "The audit passes" in said.stdout) == (0, True), said.output
        assert len(said.output.splitlines()) < 8, said.output
        assert visits.read_text() == "visit\n"
        assert sorted(lookups.read_text().split()) == sorted(lab.settings["hermes_secrets"])
    lab.keep()


def test_diff_shows_each_host_and_changes_nothing(lab):
    before, started, since = lab.sh(FILES), lab.unit("InvocationID"), len(lab.control("model/calls"))
    ssh = lab.scratch / "ssh"
    away = {"hermes_models": lab.settings["hermes_models"], "ansible_ssh_executable": str(ssh)}
    ssh.write_text("#!/bin/sh\necho No route to host >&2; exit 255\n")
    ssh.chmod(0o755)
    inventory = lab.scratch / "both.yaml"

    def hermes_host(*command):
        tools.write_inventory(inventory, hermes=lab.settings | lab.container.connection(), away=away)
        return tools.attempt("hermes-host", *command, "-i", inventory)

    both = hermes_host("up", "--yes")
    assert "hermes: nothing to change." in both.stdout
    assert (both.returncode, "hermes: The audit passes" in both.stdout, "away: " in both.stderr) == (1, True, True)
    assert [each["host"] for each in json.loads(hermes_host("status", "--json", "*mes").stdout)["hosts"]] == ["hermes"]

    lab.settings["hermes_config"]["timezone"] = "Europe/Oslo"
    lab.settings["hermes_secrets"]["DISCORD_BOT_TOKEN"] = "rotated-secret"
    shown = hermes_host("diff", "!away")
    assert (shown.returncode, "rotated-secret" in shown.output, len(shown.stdout.splitlines()) < 12) == (0, False, True)
    for part in ("The gateway would restart.", "+ timezone: Europe/Oslo", "first prove: the bot token for discord"):
        assert part in shown.stdout
    assert (lab.sh(FILES), lab.unit("InvocationID"), lab.control("model/calls", since=since)) == (before, started, [])
    lab.keep()


def test_only_what_is_new_is_paid_for_and_a_failing_fallback_is_a_warning(lab):
    def paid_for(*options):
        since = len(lab.control("model/calls"))
        said = lab.converge(*options, tags="config")
        return said, {(call["model"], call["key"]) for call in lab.control("model/calls", since=since)}

    lab.script(shraed=NO_SUCH_MODEL)
    spare = {"provider": "spare", "base_url": "http://127.0.0.1:18080/spare/v1", "key_env": "SPARE_KEY"}
    lab.settings["hermes_models"].append(spare | {"model": "shraed"})
    lab.settings["hermes_secrets"]["SPARE_KEY"] = "first-secret"
    said, calls = paid_for()
    assert ("the fallback shraed on spare" in str(said.warnings), calls) == (True, {("shraed", "first-secret")})
    lab.settings["hermes_secrets"]["SPARE_KEY"] = "second-secret"
    assert paid_for()[1] == {("shraed", "second-secret")}
    lab.settings["hermes_models"][0]["model"] = "shraed"
    said, calls = paid_for("-e", "hermes_probe=false")
    assert ("this is not proved: shraed on custom, as the primary" in said.text, calls) == (True, set())
    lab.keep()  # for the converge with which the next file begins
