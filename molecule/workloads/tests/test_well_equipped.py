"""The agent with every way in and all the equipment."""

import json
import os
import re
import shlex
import subprocess
import urllib.error
import urllib.request
from datetime import datetime

import pytest

from hermesctl.base import tree
from support import tools
from support.equipped import CHATS, FETCH, KEY, OWNER, PAGE, PASSWORD, PYTHON, SEEN
from support.lab import call, eventually


def test_the_converge_proves_each_way_in_and_the_jobs_model(agent):
    for proof in (
        f"the token for matrix is that of the bot {agent.bot.id}",
        "the token for mattermost is that of the bot hermes",
        "small on lab, for the cron job small",
        "the dashboard asks for a login",
        "Connected: telegram, matrix, mattermost, api_server",
        "hermes_tools.pip is held at cowsay==",
    ):
        assert proof in agent.first
    assert agent.converge().changed == 0
    assert [each for each in agent.audit() if "DASHBOARD" in each or "undeclared.config" in each] == []


def test_on_matrix_an_owner_is_answered_and_a_stranger_is_not(agent):
    unheard = agent.stranger.tell(agent.strangers_room, "let me in")
    agent.reply(agent.owner.tell(agent.room, "hello on Matrix"), "hello on Matrix")
    assert unheard() == []
    assert not [each for each in agent.control("model/calls") if "let me in" in each["heard"]]


def test_on_matrix_a_message_that_was_sent_while_the_gateway_was_down_is_answered_once(agent):
    agent.sh("systemctl stop hermes-gateway")
    heard = agent.owner.tell(agent.room, "sent while away")
    agent.sh("sleep 6; systemctl start hermes-gateway")  # Hermes itself takes what is up to 5 s old
    agent.reply(heard, "sent while away")
    assert [str(heard()).count(f"You said: {text}") for text in ("hello on Matrix", "sent while away")] == [1, 1]


def test_the_api_answers_the_openai_client_with_its_own_tools_and_only_with_its_key(agent):
    code = """import openai, sys
client = openai.OpenAI(base_url="http://127.0.0.1:8642/v1", api_key=sys.argv[1])
try:
    print(client.chat.completions.create(model="hermes-agent", messages=[{"role": "user", "content": sys.argv[2]}]))
except openai.AuthenticationError as error:
    print(error.status_code)"""
    assert "'terminal' does not exist" in agent.in_hermes(code, KEY, call("terminal", command="id")).replace("\\", "")
    assert agent.in_hermes(code, "another-key-0123456789", "hello") == "401"
    assert agent.sh("ss -Hltn sport = 8642").split()[3] == "127.0.0.1:8642"


def test_the_dashboard_demands_its_login_in_a_real_browser(agent):
    def browse(*words):
        return agent.as_agent(
            shlex.join(["env", "AGENT_BROWSER_EXECUTABLE_PATH=/usr/bin/chromium", "agent-browser", *words])
        )

    def status_of_the_config():
        return browse("eval", "fetch('/api/config').then(answer => answer.status)")

    def log_in(password):
        browse("fill", "input[name=username]", "hermes")
        browse("fill", "input[name=password]", password)
        browse("press", "Enter")

    try:
        browse("open", "http://127.0.0.2:9119/")
        log_in("a wrong password")
        eventually(lambda: "Invalid" in browse("get", "text", "body"))
        assert status_of_the_config() == "401"
        log_in(PASSWORD)
        eventually(lambda: "/login" not in browse("get", "url"))
        assert status_of_the_config() == "200"
    finally:
        browse("close")


def test_the_tunnel_leads_to_the_login(agent):
    command = [tools.BIN / "hermes-host", "dashboard", "hermes", "-i", agent.write_inventory()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as tunnel:
        try:
            address = tunnel.stdout.readline().strip()
            browser = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor())
            with pytest.raises(urllib.error.HTTPError, match="401"):
                browser.open(f"{address}api/config")
            login = json.dumps({"provider": "basic", "username": "hermes", "password": PASSWORD}).encode()
            browser.open(
                urllib.request.Request(f"{address}auth/password-login", login, {"Content-Type": "application/json"})
            )
            assert json.load(browser.open(f"{address}api/config"))["timezone"] == "Asia/Kolkata"
        finally:
            tunnel.terminate()
    assert tunnel.returncode == 0


def test_the_chosen_search_backend_and_local_speech_to_text_work(agent):
    assert "Version 2 is out" in agent.ask(call("web_search", query="by Firecrawl"))
    python = json.loads(agent.sh("cat /var/lib/hermes-host/release.json"))["interpreter"]
    hub = shlex.join(f"{name}={value}" for name, value in os.environ.items() if name.startswith("HF_HUB_"))
    agent.sh(f"""umask 22; flite -voice slt -t 'Please water the garden tomorrow morning.' /srv/www/voice.wav
    env {hub} SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt {python} -B /opt/tests/whisper_model.py /opt/whisper""")
    agent.control("chats/say", CHATS, platform="mattermost", user=OWNER, text="", file="voice.wav")
    eventually(
        lambda: [each for each in agent.control("model/calls") if "garden tomorrow morning" in each["heard"].lower()]
    )


def test_the_packages_are_seen_everywhere_and_leave_hermes_its_own(agent):
    line = f'python3 -c "{PYTHON}"; cowsay -t moo; prettier --version; node -p "require(\'prettier\').version + 1"'
    assert re.search(rf"(?s){SEEN}.*moo.*3\.6\.2.*3\.6\.21", agent.ask(call("terminal", command=line)))
    assert SEEN in agent.ask(call("execute_code", code=PYTHON))
    assert b"4.12.3".hex() in agent.ask(call("mcp__own__word"))
    assert agent.in_hermes("import dateutil; print(dateutil.__version__)") != "2.8.2"
    assert agent.sh("python3 -c 'import humanize' 2>&1 || true").endswith("No module named 'humanize'")  # nor does root
    assert agent.sh("find /opt/hermes/packages ! -type l \\( ! -user root -o -perm /022 \\)") == ""


def test_a_server_from_git_is_built_at_its_commit_by_neither_root_nor_the_agent(agent):
    for name in ("py", "js"):
        assert b"nobody".hex() in agent.ask(call(f"mcp__{name}__word"))


def test_a_package_that_a_server_needs_cannot_go(agent):
    agent.settings, right = tree.merged(agent.settings, {"hermes_tools": {"npm": []}}), agent.settings
    result = agent.playbook()
    agent.settings = right
    assert (result.returncode, result.changes) == (2, [])
    assert "hermes_mcp_servers.js: this host will have no program js-notes." in result.text


def test_every_program_trusts_the_labs_ca(agent):
    """So do the probe, the gateway and an MCP server, or the converge would have failed."""
    agent.sh("umask 22; git init -q --bare /srv/www/lab.git; git -C /srv/www/lab.git update-server-info")
    stdlib = f"from urllib.request import urlopen; print(urlopen({PAGE!r}).read())"
    lines = [
        f"curl -s {PAGE}",
        f'python3 -c "{FETCH}"; python3 -c "{stdlib}"',
        f'node -e "fetch({PAGE!r}).then(page => page.text()).then(console.log)"',
        f"git ls-remote {PAGE.replace('page.html', 'lab.git')} && echo Served on $(echo loopback)",
    ]
    assert agent.ask(call("terminal", command="; ".join(lines))).count("Served on loopback") == 5
    assert "Served on loopback" in agent.ask(call("execute_code", code=FETCH))
    browse = "AGENT_BROWSER_EXECUTABLE_PATH=/usr/bin/chromium agent-browser"
    assert "Lab page" in agent.as_agent(f"{browse} open {PAGE}; {browse} close")


def test_a_ca_that_the_model_needs_cannot_go(agent):
    agent.settings, right = agent.settings | {"hermes_trusted_cas": []}, agent.settings
    result = agent.playbook()
    agent.settings = right
    assert (result.returncode, result.changes, "the primary fails" in result.text) == (2, [], True)
    assert "Lab page" in agent.sh(f"curl -s {PAGE}")


def test_jobs_run_in_the_time_zone_with_the_packages_and_with_their_own_means(agent):
    assert agent.sh("date +%z") == "+0530"
    assert datetime.fromisoformat(agent.jobs()["small"]["next_run_at"]).strftime("%H:%M%z") == "07:00+0530"
    agent.make_due("script", "small")
    agent.reply(lambda: agent.owner.heard(agent.room), SEEN)
    assert agent.reply(lambda: agent.control("chats/sent", CHATS, since=0), "scripted model small")["chat"] == "c" * 26
    [first, *_] = [each for each in agent.control("model/calls") if "Report briefly" in each["heard"]]
    assert (first["model"], first["tools"]) == ("small", ["todo"])


def test_the_audit_tries_the_mount_the_dashboard_and_the_libraries(agent):
    assert "written" in agent.ask(
        call("terminal", command="cd '/srv/my media' && echo written > a && cat a; touch /srv/b")
    )
    assert agent.sh("ls /srv/b 2>&1 || true").endswith("No such file or directory")
    assert 'Unattended-Upgrade "1"' in agent.sh("apt-config dump; systemctl is-active apt-daily-upgrade.timer")
    agent.sh("""chown root '/srv/my media'; systemctl stop hermes-dashboard
    cd /usr/lib/*-linux-gnu; zlib=$(readlink libz.so.1); cp $zlib new; mv new $zlib""")
    assert "dashboard.down" in agent.container.attempt("hermesctl", "status").stdout
    found = {each.partition(":")[0] for each in agent.audit()}
    assert {"files.mount", "dashboard.down", "gateway.outdated"} <= found
    agent.sh("chown hermes '/srv/my media'")
    agent.container.put("/srv/www/open/index.html", b"<script>window.__HERMES_SESSION_TOKEN__='a'</script>")
    agent.sh("systemd-run -q --unit open -d python3 -m http.server -b 127.0.0.2 -d /srv/www/open 9119")
    eventually(lambda: ":9119" in agent.sh("ss -Hltn"))
    assert "dashboard.open" in {each.partition(":")[0] for each in agent.audit()}
    agent.sh("systemctl stop open")


def test_a_package_that_does_not_exist_fails_the_run_before_anything_changes(agent):
    wrong = tree.merged(
        agent.settings, {"hermes_timezone": "Europe/Oslo", "hermes_tools": {"pip": ["humanize==0.0.999"]}}
    )
    agent.settings, right = wrong, agent.settings
    result = agent.playbook()
    agent.settings = right
    assert (result.returncode, result.changes) == (2, [])
    assert "hermes_tools.pip: cannot be installed" in result.text
