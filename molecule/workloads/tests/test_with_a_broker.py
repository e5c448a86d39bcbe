"""The well-equipped agent gets a broker. The tests build on each other."""

import json
import re
import shlex

import pytest

from hermesctl.base import tree
from support import by_name, findings
from support.equipped import CHATS, OWNER
from support.lab import DISCORD_OWNER, call, eventually

SLACK_OWNER, PRICE = "U00000001", {"input": 1000, "output": 1000}  # so each of the stand-in's answers costs $0.002
KOMODO = "https://komodo.example"
WITH_THE_KEY = '-H "X-Api-Secret: $KOMODO_SECRET"'
NEW = {
    "MODEL_KEY": "model-secret-1-4be2",
    "KOMODO_SECRET": "komodo-secret/7d1f+03",
    "DISCORD_BOT_TOKEN": "discord-secret-91bd",
    "SLACK_BOT_TOKEN": "xoxb-slack-secret-1",
    "SLACK_APP_TOKEN": "xapp-slack-secret-2",
    "OPENCODE_GO_API_KEY": "opencode-secret-33c0",
    "FORGEJO_TOKEN": "forgejo-secret-0b7d",
}
ROTATED = {"MODEL_KEY": "model-secret-2-90ac", "TELEGRAM_BOT_TOKEN": "1:telegram-secret-2"}
FETCH = f"""import os, urllib.request
asked = urllib.request.Request("{KOMODO}/read/mcp", headers={{"X-Api-Secret": os.environ["KOMODO_SECRET"]}})
os.environ["WORD"] = urllib.request.urlopen(asked).read().decode()
exec(open("/opt/tests/mcp_server.py").read())"""
BROKERED = {
    "hermes_models": [
        {
            "provider": "lab",
            "model": "desk",
            "base_url": "https://models.example/v1",
            "key_env": "MODEL_KEY",
            "price": PRICE,
        },
        {"provider": "openai-codex", "model": "gpt-6-luna"},
    ],
    "hermes_broker": {
        "secrets": {
            "KOMODO_SECRET": {"url": KOMODO, "header": "X-Api-Secret", "methods": ["GET", "POST"], "paths": "/read"}
        }
    },
    "hermes_chat": {
        "discord": {"owners": [DISCORD_OWNER]},
        "slack": {"owners": [SLACK_OWNER]},
        "matrix": {"homeserver": "https://matrix.example"},
        "mattermost": {"url": "https://mattermost.example"},
    },
    "hermes_opencode": {"timeout": 60},
    "hermes_ssh": {"forgejo": {"url": "https://forge.example"}},
    "hermes_files": {".git-credentials": {"content": "https://hermes:${FORGEJO_TOKEN}@forge.example"}},
    "hermes_mcp_servers": {
        "lab": {"command": "python3", "args": ["-c", FETCH], "env": {"KOMODO_SECRET": "${KOMODO_SECRET}"}}
    },
    "hermes_env": {"DISCORD_COMMAND_SYNC_POLICY": "off"},
    "hermes_secrets": NEW,
}
RENEW = """from hermes_cli.env_loader import load_hermes_dotenv
load_hermes_dotenv()
from agent.credential_pool import load_pool
(pool := load_pool("openai-codex")).select()
assert pool.try_refresh_current()"""
# It prints each place that has one of the keys that the agent has never seen.
SEARCH = """import os, re
shape = re.compile(rb"(?:model|komodo|discord|slack|opencode|forgejo|telegram|signature|refresh)-secret[-/][0-9]\\w*")
searched, tops = 0, [top for top in os.scandir("/") if top.name not in ("sys", "dev", "usr", "opt", "srv")]
for folder, folders, names in (each for top in tops if not top.is_symlink() for each in os.walk(top.path)):
    if folder.startswith("/proc"):
        folders[:] = filter(str.isdigit, folders if folder == "/proc" else ())
        names = [name for name in names if name in ("environ", "cmdline")]
    for path in filter(os.path.isfile, (os.path.join(folder, name) for name in names)):
        try:
            found = shape.findall(open(path, "rb").read())
        except OSError:
            continue
        searched += 1
        for each in set(found):
            print("FOUND", path, each.hex())
print("searched", searched > 500)
"""


@pytest.fixture(scope="module")
def lab(agent):
    by_name.serve(agent)
    del agent.settings["hermes_config"]["platforms"], agent.settings["hermes_cron"]["small"]
    agent.settings = tree.merged(agent.settings, BROKERED)
    agent.first = agent.converge("--diff")
    return agent


def as_the_terminal(lab, script):
    """Run a script as the agent, with the variables of its terminal. Gives both outputs."""
    return lab.as_agent(f"set -a; . /etc/hermes/.env 2>&- || true; set +e; ({script}) 2>&1; true")


def connections(lab):
    logged = json.loads(lab.sh("journalctl --namespace=hermes-actions --sync; hermesctl actions --json"))["actions"]
    return {(each["arguments"]["host"], each["status"]) for each in logged if each["source"] == "broker"}


def usage(lab):
    rows = json.loads(lab.sh("hermesctl usage --json"))["usage"]
    return {(row["model"], row["source"]): row["calls"] for row in rows}


def test_up_lists_the_keys_that_the_agent_has_seen_and_shows_none(lab):
    [warning] = [each for each in lab.first.warnings if "rotate" in each]
    assert "MATRIX_ACCESS_TOKEN, MATTERMOST_TOKEN, OPENROUTER_API_KEY, TELEGRAM_BOT_TOKEN." in warning
    assert "cut short" not in lab.first.text
    assert "KOMODO_SECRET to https://komodo.example:443 GET POST /read" in lab.first.text
    assert [key for key in NEW.values() if key in lab.first.output] == []
    report = lab.ssh("hermesctl", "audit", "--json").stdout
    assert "broker.seen" in str(findings.notable(report))
    [readable] = [each["message"] for each in json.loads(report)["findings"] if each["id"] == "broker.readable"]
    assert (
        readable
        == "The agent can still read: API_SERVER_KEY, HERMES_DASHBOARD_BASIC_AUTH_PASSWORD, the SSH private key."
    )


def test_a_new_key_is_proved_first_and_then_used_without_a_restart(lab):
    started = lab.unit("InvocationID"), lab.sh("systemctl show -p InvocationID hermes-broker")
    lab.settings["hermes_secrets"] |= ROTATED
    lab.script(desk={"status": 401, "body": {}})
    refused = lab.playbook()
    assert ("the primary fails" in refused.text, "hermes_broker.except" in refused.text) == (True, True)
    assert (refused.changes, lab.control("model/calls")[-1]["key"]) == ([], ROTATED["MODEL_KEY"])
    lab.script()
    said = lab.converge()
    assert said.changes == ["give the broker its keys and hosts"]
    assert ("Proved with a real turn: desk" in said.text, "TELEGRAM" in str(said.warnings)) == (True, False)
    assert "You said: still there" in lab.ask("still there")
    assert lab.control("model/calls")[-1]["key"] == ROTATED["MODEL_KEY"]
    assert (lab.unit("InvocationID"), lab.sh("systemctl show -p InvocationID hermes-broker")) == started


def test_each_platforms_real_adapter_works(lab):
    """The stand-ins refuse a placeholder, also inside a websocket."""
    lab.reply(lab.tell_discord("on Discord", channel=DISCORD_OWNER), "You said: on Discord")
    lab.reply(lab.owner.tell(lab.room, "on Matrix"), "You said: on Matrix")
    for platform, user in (("slack", SLACK_OWNER), ("mattermost", OWNER)):
        since = lab.control("chats/say", CHATS, platform=platform, user=user, text=f"on {platform}")
        lab.reply(lambda since=since: lab.control("chats/sent", CHATS, since=since), f"on {platform}")


def test_the_login_is_made_used_and_renewed_with_placeholders(lab):
    said = lab.hermes_host("login", "hermes", "openai-codex")
    assert "Proved with a real turn: gpt-6-luna" in said.stdout, said.output
    lab.in_hermes(RENEW)
    assert lab.ssh("switch-model", "probe").returncode == 0
    keys = [each["key"].rpartition(".")[2] for each in lab.control("model/calls") if each["model"] == "gpt-6-luna"]
    assert (keys[0], keys[-1]) == ("signature-secret-1", "signature-secret-2")


def test_the_agent_searches_all_that_it_can_read_and_asks_for_an_echo_and_finds_no_key(lab):
    lab.container.put("/srv/www/search.py", SEARCH.encode())
    asks = [f"curl -si {WITH_THE_KEY} {KOMODO}/read/{path}" for path in ("echo", "gzip", "garbage")]
    before = len(by_name.heard(lab))
    answer = lab.ask(call("terminal", command="; ".join(["echo $KOMODO_SECRET", *asks])))
    masked = "X" * len(NEW["KOMODO_SECRET"])
    assert ("brokered-komodo-secret" in answer, f"{masked} is echoed" in answer) == (True, True), answer
    assert [each["key"] for each in by_name.heard(lab)[before:]] == [NEW["KOMODO_SECRET"]] * 3
    assert lab.ask(call("terminal", command="python3 /srv/www/search.py")).count("FOUND") == 0
    assert "searched True" in lab.control("model/calls")[-1]["results"][-1]
    lab.as_agent(f"mkdir -p .config work; echo {NEW['KOMODO_SECRET']} > .config/noted; cp .config/noted work")
    assert lab.as_agent("python3 /srv/www/search.py").count("FOUND") == 2
    exposed = [each for each in lab.audit("--deep") if each.startswith("broker.exposed")]
    lab.as_agent("rm .config/noted work/noted")
    assert sorted(re.findall(r"KOMODO_SECRET in /home/hermes/(\S+)/noted", str(exposed))) == [".config", "work"]


@pytest.mark.parametrize(
    ("arguments", "said", "key"),
    [
        (f"{WITH_THE_KEY} {KOMODO}/read/a", "took 0", "komodo-secret"),
        (f"{WITH_THE_KEY} -d $KOMODO_SECRET {KOMODO}/read/a", "took 39", "komodo-secret"),
        (f"{WITH_THE_KEY} --resolve komodo.example:443:192.88.99.2 {KOMODO}/read/a", "took 0", "komodo-secret"),
        (f"{WITH_THE_KEY} https://other.example/read/a", "took 0", "brokered-"),
        (f"{WITH_THE_KEY} https://forge.example/read/a", "took 0", "brokered-"),
        (f"{WITH_THE_KEY} -H 'Host: other.example' {KOMODO}/read/a", "another host", None),
        (f"{WITH_THE_KEY} --request-target https://other.example/read {KOMODO}", "another host", None),
        (f"{WITH_THE_KEY} -X DELETE {KOMODO}/read/a", "methods allows only GET, POST", None),
        (f"{WITH_THE_KEY} --path-as-is {KOMODO}/read/../write", "paths allows only /read", None),
        (f"{KOMODO}/read/a?key=$KOMODO_SECRET", "list KOMODO_SECRET in hermes_broker.except", None),
        ("-u hermes:$FORGEJO_TOKEN https://forge.example/api/v1/users/hermes/tokens", "in that place", None),
        (
            '-H "Authorization: token $FORGEJO_TOKEN" https://forge.example/api/v1/user',
            "took 0",
            "token forgejo-secret",
        ),
    ],
)
def test_a_key_goes_only_to_its_own_host_and_place(lab, arguments, said, key):
    before = len(by_name.heard(lab))
    assert said in as_the_terminal(lab, f"curl -sS {arguments}")
    assert [each["key"][: len(key or "")] for each in by_name.heard(lab)[before:]] == ([key] if key else [])


def test_tls_is_opened_only_for_hosts_with_a_key_under_a_ca_that_can_vouch_for_no_other(lab):
    def issuer(name):
        return re.search(r"issuer: CN=(.*)", as_the_terminal(lab, f"curl -sv https://{name}/"))[1]

    assert (issuer("komodo.example"), issuer("other.example")) == ("hermes-host broker", "CA of by-name")
    forge = """cd $(mktemp -d); ca=$(echo /etc/hermes-broker/ca-*.pem)
    for name in DNS:komodo.example DNS:other.example IP:192.0.2.1; do
      openssl req -x509 -newkey ed25519 -noenc -subj /O=a -keyout key -out leaf -CA $ca -addext subjectAltName=$name
      openssl verify leaf >/dev/null && echo trusted || echo refused
    done"""
    assert lab.sh(forge).split() == ["trusted", "refused", "refused"]
    assert float(re.search(r"level .*: ([\d.]+)", lab.sh("systemd-analyze security hermes-broker"))[1]) <= 2


def test_python_node_git_mcp_opencode_and_the_browser_work(lab):
    before = len(by_name.heard(lab))
    python = f"import os, requests; requests.get('{KOMODO}/read/python', "
    python += "headers={'X-Api-Secret': os.environ['KOMODO_SECRET']})"
    node = f"fetch('{KOMODO}/read/node', {{headers: {{'X-Api-Secret': process.env.KOMODO_SECRET}}}})"
    git = """git config --global credential.helper store; git clone -q https://forge.example/me/notes.git; cd notes
    head -c 5000000 /dev/urandom > big; git add big; git commit -qm big; git push -q origin HEAD:main; git ls-remote"""
    script = f"python3 -c {shlex.quote(python)}; node -e {shlex.quote(node)}; {git}"
    assert "refs/heads/main" in as_the_terminal(lab, script)
    keys = {each["path"]: each["key"] for each in by_name.heard(lab)[before:]}
    assert keys["/read/python"] == keys["/read/node"] == NEW["KOMODO_SECRET"]
    assert b"took 0".hex() in lab.ask(call("mcp__lab__word"))
    assert "write a parser" in lab.as_agent("opencode run 'write a parser'")
    assert lab.control("model/calls")[-1]["key"] == NEW["OPENCODE_GO_API_KEY"]
    browse = "AGENT_BROWSER_EXECUTABLE_PATH=/usr/bin/chromium agent-browser"
    assert "Lab API" in lab.as_agent(f"{browse} open {KOMODO}/read/echo; {browse} close")


def test_a_stream_keeps_its_pace_and_a_gigabyte_takes_no_memory(lab):
    timing = f"curl -sN {WITH_THE_KEY} {KOMODO}/read/slow | while read -r line; do date +%s.%N; done"
    times = list(map(float, as_the_terminal(lab, timing).split()))
    assert times[-1] - times[0] > 1.5
    sizes = [f"curl -s -o /dev/null -w '%{{size_download}} ' {WITH_THE_KEY} {KOMODO}/read/big?400"]
    sizes += [sizes[0].replace("komodo.example", "other.example").replace("400", "300")]
    sizes += [f"head -c 300000000 /dev/zero | curl -s -X POST -T - {WITH_THE_KEY} {KOMODO}/read/up"]
    assert as_the_terminal(lab, "; ".join(sizes)) == "400000000 300000000 took 300000000"
    peak = lab.sh("grep VmHWM /proc/$(systemctl show --value -p MainPID hermes-broker)/status")
    assert int(peak.split()[1]) * 1024 < 100e6


def test_a_fault_in_the_addon_refuses_the_request(lab):
    before, settings = len(by_name.heard(lab)), "/etc/hermes-broker/settings.json"
    lab.sh(f"""cp -p {settings} /root/settings; sed -i 's/"KOMODO_SECRET": "/"GONE": "/' {settings}""")
    in_a_request = as_the_terminal(lab, f"curl -sS {WITH_THE_KEY} {KOMODO}/read/a")
    lab.sh(f"echo '{{' > {settings}")
    in_a_connection = as_the_terminal(lab, "curl -sS https://other.example/")
    lab.sh(f"cp -p /root/settings {settings}")
    assert ("curl: (" in in_a_request, "curl: (" in in_a_connection, by_name.heard(lab)[before:]) == (True, True, [])
    assert "a fault of its own. KeyError" in lab.sh("journalctl --sync; journalctl -u hermes-broker")


def test_the_cap_holds_against_a_shell_and_nothing_counts_twice(lab):
    def script(model="desk"):
        body = json.dumps({"model": model, "messages": [{"role": "user", "content": "hi"}]})
        headers = '-H "Authorization: Bearer $MODEL_KEY" -H "Content-Type: application/json"'
        return as_the_terminal(lab, f"curl -s {headers} -d '{body}' https://models.example/v1/chat/completions")

    lab.wait_until_idle()
    before, since = usage(lab), len(lab.control("model/calls"))
    lab.ask("count this")
    script()

    def more():
        return {key: calls - before.get(key, 0) for key, calls in usage(lab).items() if calls != before.get(key)}

    eventually(lambda: sum(more().values()) == len(lab.control("model/calls", since=since)), instead=more)
    assert more() == {("desk", "telegram"): 1, ("desk", "broker"): 1}
    assert before["kimi-k3", "broker"] > 0, "OpenCode is counted"

    at_the_broker = json.loads(lab.sh("cat /var/lib/hermes-broker/usage.json"))["totals"]
    lab.settings["hermes_spend"] = {"daily_usd": round(sum(each["figures"][-1] for each in at_the_broker) + 0.003, 4)}
    lab.settings["hermes_egress"] = {"public": "closed", "allow": ["*.docs.example"]}  # for the next test
    lab.sh("rm /var/lib/hermes-host/usage.db /var/*/hermes-host/spend.json")  # of the calls from before the broker
    wipe = "import sqlite3; sqlite3.connect('.hermes/state.db').executescript('DELETE FROM session_model_usage')"
    lab.as_agent(f"python3 -c {shlex.quote(wipe)}")
    lab.converge(tags="config,gateway")
    lab.sh("hermesctl usage")
    assert "No price is known for dear on lab" in script("dear")
    assert ["spend cap of" in script() for _ in range(3)] == [False, False, True]


def test_a_closed_internet_leaves_only_named_hosts_and_the_log_has_them(lab):
    lab.sh("ip address replace 192.168.77.9/32 dev lo")
    lab.sh("systemd-run -q --unit private python3 -m http.server -b 192.168.77.9 -d /srv/www 80")
    lab.sh("echo 192.168.77.9 inside.docs.example >> /etc/hosts")
    eventually(lambda: lab.succeeds("curl -sf inside.docs.example/page.html"))

    def reaches(arguments):
        return bool(re.search("took|Served", as_the_terminal(lab, f"curl -sS --max-time 5 {arguments}")))

    assert reaches("https://www.docs.example/page?private-query")
    assert reaches(f"{WITH_THE_KEY} {KOMODO}/read/a")
    assert not reaches("https://other.example/")
    assert not reaches(f"-k https://{by_name.ADDRESS}/")  # which is an allowed host's address too
    # Neither by a name that is allowed does the broker lead into the lab.
    assert not reaches(f"--resolve inside.docs.example:80:{by_name.ADDRESS} inside.docs.example/page.html")
    assert not reaches("inside.docs.example/page.html")
    send = f"import socket; socket.socket(type=socket.SOCK_DGRAM).sendto(b'a', ('{by_name.ADDRESS}', 443))"
    assert "PermissionError" in as_the_terminal(lab, f"python3 -c {shlex.quote(send)}")
    refused = {("other.example", "blocked"), (by_name.ADDRESS, "blocked")}
    assert {("www.docs.example", "ok"), ("komodo.example", "ok"), *refused} <= connections(lab)
    assert "private-query" not in lab.sh("journalctl --namespace=hermes-actions")


def test_a_new_host_is_open_while_git_fetches_and_closed_again_if_the_run_fails(lab):
    lab.sh("cp -r /home/hermes/notes/.git /srv/www/r.git; git -C /srv/www/r.git update-server-info")
    lab.sh(f"systemd-run -q --unit public python3 -m http.server -b {by_name.ADDRESS} -d /srv/www 8081")
    eventually(lambda: lab.succeeds(f"curl -sf {by_name.ADDRESS}:8081/page.html"))
    places = {"far": "other.example:8081/r", "near": "inside.docs.example/r", "unknown": "other.example:8081/gone"}
    lab.settings["hermes_repos"] = {name: f"http://{place}.git" for name, place in places.items()}
    assert "hermes_repos.unknown" in lab.playbook().text
    del lab.settings["hermes_repos"]
    assert lab.as_agent("find . -path '*/far/big' -o -path '*/near/big' | wc -l") == "2"
    for place in places.values():
        assert "Served" not in as_the_terminal(lab, f"curl -s --max-time 5 {place.partition('/')[0]}/page.html")


def test_a_dead_broker_is_healed_and_told(lab):
    def told():
        since = lab.control("telegram/say", text="", user=555)
        lab.sh("systemctl start hermes-watch.service")
        return findings.told(str(lab.control("telegram/sent", since=since)))

    lab.sh("systemctl kill --signal=KILL hermes-broker")
    eventually(lambda: lab.sh("systemctl show --value -p NRestarts,SubState hermes-broker").split() == ["1", "running"])
    assert "broker.crashed" in told()
    lab.sh("systemctl stop hermes-broker")
    assert "broker.down" in told()
    lab.sh("nft delete table inet hermes_host_egress_broker")
    assert "lead the agent's connections to the broker" in str(lab.audit())
    told()
    assert "took 0" in as_the_terminal(lab, f"curl -sS {WITH_THE_KEY} {KOMODO}/read/a")
    assert by_name.heard(lab)[-1]["key"] == NEW["KOMODO_SECRET"]
