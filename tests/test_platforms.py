"""The table of platforms, against the gate and the adapters of each release."""

import json
import math
import re
import subprocess
import sys
import time
import urllib.request
from dataclasses import replace

import pytest

from hermes_host.declaration.pins import releases
from hermesctl import bridge
from hermesctl.base import envfile, files, tree, web, yamlfile
from hermesctl.contract.platforms import PLATFORMS
from hermesctl.hermes import agent
from hermesctl.services.gateway import credentials
from hermesctl.services.gateway.network import Network
from support import declare, gateway, scenario, tools
from support.home import URL
from support.lab import call, eventually
from support.releases import on_one_release

CHATS = "http://127.0.0.1:18170"
_IDS = (
    ("U0000000{}", "+1555555010{}", "@user{}:matrix.example", "user{}@example.org", "m" * 25 + "{}", "10{}")
)  # fmt: skip
SETTINGS = {"url": CHATS, "homeserver": CHATS, "account": "+15555550100"}


def person(name, number):
    if name == "whatsapp_cloud":  # its adapter keeps only the digits of an id
        return f"1555555019{number}"
    return next(each for form in _IDS if re.fullmatch(PLATFORMS[name].user.pattern, each := form.format(number)))


def on(*names, posture="personal", **more):
    """A declaration of these platforms, with all that they need."""
    rows, guests = [PLATFORMS[name] for name in names], posture == "guests"
    chat = {
        row.name: {"owners": [person(row.name, 1)], "guests": [person(row.name, 2)] * guests}
        | {setting: SETTINGS[setting] for setting in row.settings}
        for row in rows
    }
    needed = {name: "http://127.0.0.1:1" if "URL" in name else "value-1" for row in rows for name in row.needs}
    tokens = {name: f"x{name.split('_')[1].lower()}-secret-1" for row in rows for name in row.secrets}
    return {"posture": posture, "chat": chat, "secrets": {"OPENROUTER_API_KEY": "key-1", **needed, **tokens}, **more}


def said(declared):
    return declare.said(declare.problems(**declared))


def install(home, declared):
    """The files that a converge would write."""
    config = declare.desired(**declared).config
    (empty := home.path.parent / "empty").mkdir()
    variables = config.env | declared["secrets"] | {"TERMINAL_CWD": str(empty)}
    home.write("../managed/.env", envfile.render(variables))
    home.write("../managed/config.yaml", yamlfile.dump(tree.merged(config.managed, {"terminal": {"cwd": str(empty)}})))
    model = {"model": {"provider": "custom", "default": "mine", "base_url": f"{URL}/v1"}}
    home.write("config.yaml", yamlfile.dump(tree.merged(config.home, model | {"display": {"tool_progress": "off"}})))
    return variables


@pytest.mark.parametrize("row", PLATFORMS.values(), ids=PLATFORMS)
def test_a_row_gives_its_platform_the_whole_posture_or_says_why_not(row):
    declared = on(row.name, posture="guests", version="0.21.5")
    for name in (*row.secrets, *row.needs):
        without = {other: value for other, value in declared["secrets"].items() if other != name}
        assert f"needs the secret {name}" in said(declared | {"secrets": without})
    if row.weakness:
        assert f"cannot hold the posture guests: {row.weakness}" in said(declared)
        assert f"would let a stranger run code: on {row.name} {row.weakness}" in said(on(row.name))
        return
    config, people = declare.desired(**declared).config, [person(row.name, 1), person(row.name, 2)]
    assert config.managed["platform_toolsets"][row.name] == ["web", "vision", "clarify", "todo", "skills", "no_mcp"]
    assert (config.env[row.allowed_users], config.env[row.variable("allow_all_users")]) == (",".join(people), "false")
    assert config.managed["platforms"][row.name]["extra"]["group_allow_admin_from"] == people[:1]
    assert "lab credentials" not in said(declared)


def test_each_rows_gate_lets_in_its_owner_and_nobody_else(home, release):
    names = [name for name in PLATFORMS if name in releases.known_to(release).known_keys.platforms]
    install(home, on(*names, version="0.21.5", toolsets={name: ["web"] for name in names if PLATFORMS[name].weakness}))
    opened = {PLATFORMS[name].variable("allow_all_users"): "true" for name in names}
    home.write(".env", envfile.render(opened | {PLATFORMS[name].allowed_users: "*" for name in names}))
    report = json.loads(tools.attempt("scripts/hermesctl", "audit", "--json", env=home.env).stdout)["findings"]
    assert [each["message"] for each in report if re.match("posture.open|access.stranger|audit", each["id"])] == []
    heard = [each["message"] for each in report if each["id"] == "access.effective"]
    lacking = [each["message"].split()[0] for each in report if "lacks its package" in each["message"]]
    assert sorted(heard) == sorted(f"{name}: {person(name, 1)}" for name in names if name not in lacking)
    # These need a package or a program that only a host that declares them gets.
    assert set(lacking) <= {
        "matrix",
        "dingtalk",
        "feishu",
        "google_chat",
        "teams",
        "wecom_callback",
        "whatsapp",
        "buzz",
        "photon",
    }


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        (on("whatsapp"), "whatsapp: cannot work on 0.19.0, whose package lacks the bridge"),
        (on("buzz"), "buzz: is no platform of Hermes 0.19.0"),
        ({"chat": {"slak": {"owners": ["U00000001"]}}}, "Did you mean slack"),
        (tree.merged(on("slack"), {"chat": {"slack": {"owners": ["@me"]}}}), "must be a member id"),
        (tree.merged(on("email"), {"chat": {"email": {"owners": ["me"]}}}), "must be a whole address"),
        (tree.merged(on("weixin"), {"chat": {"weixin": {"owners": ["a,*"]}}}), "no space or wildcard"),
        (tree.merged(on("signal"), {"chat": {"signal": {"account": 15555550100}}}), "account: .* in quotes"),
        (tree.merged(on("matrix"), {"chat": {"matrix": {"home_channel": "#lab:a.example"}}}), "must be a room id"),
        (tree.merged(on("mattermost"), {"chat": {"mattermost": {"url": "https://a:b@c"}}}), "without a login"),
        (on("matrix", env={"MATRIX_ENCRYPTION": "true"}), "encrypted rooms need python-olm"),
        (on("email", env={"EMAIL_TRUST_FROM_HEADER": "true"}), "would let in people"),
        (on("email", config={"platforms": {"email": {"extra": {"require_authenticated_sender": False}}}}), "forges"),
        (on("slack", env={"SLACK_ALLOWED_USERS": "U00000009"}), "comes from hermes_chat.slack"),
        (on("signal", config={"platforms": {"signal": {"extra": {"http_url": "http://a"}}}}), "comes from hermes_chat"),
        (
            on("slack", cron={"a": {"schedule": "every 1d", "prompt": "a", "deliver": "slack:#a"}}),
            "must be a channel id",
        ),
        ({"toolsets": {"slack": ["web"]}}, "a platform that hermes_chat does not declare"),
    ],
)
def test_what_cannot_work_is_refused(declared, message):
    assert re.search(message, said(declared))


def test_a_fenced_agent_reaches_its_declared_server_and_one_set_up_by_hand_is_left_alone():
    [allowed] = declare.desired(**on("signal", posture="guests")).gateway.egress
    assert (allowed.host, allowed.port) == ("127.0.0.1", 18170)
    by_hand = declare.desired(secrets=declare.with_secrets("SLACK_BOT_TOKEN"), env={"SLACK_ALLOWED_USERS": "U1"})
    assert "slack" not in yamlfile.dump(by_hand.config.managed)


@pytest.fixture
def chats(loopback_only, monkeypatch):
    def control(action, **arguments):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return json.load(direct.open(f"{CHATS}/control/chats/{action}", json.dumps(arguments).encode()))

    monkeypatch.setitem(PLATFORMS, "slack", replace(PLATFORMS["slack"], address=f"{CHATS}/api"))
    with subprocess.Popen([sys.executable, scenario.GUEST / "chat_servers.py"], stderr=subprocess.DEVNULL) as server:
        eventually(lambda: "18170" in tools.run("ss", "-Hltn"), pause=0.05)
        yield control
        server.kill()


@on_one_release
@pytest.mark.parametrize(
    ("name", "variable", "value", "state"),
    [
        ("slack", "SLACK_BOT_TOKEN", "xoxb-rejected", "rejected"),
        ("slack", "SLACK_BOT_TOKEN", "xoxb-one, xoxb-two,", "ok"),
        ("slack", "SLACK_BOT_TOKEN", "xoxb-one,xoxb-rejected", "rejected"),
        ("slack", "SLACK_APP_TOKEN", "xoxb-of-the-wrong-kind", "rejected"),
        ("mattermost", "MATTERMOST_TOKEN", "rejected", "rejected"),
        ("mattermost", "MATTERMOST_URL", "http://127.0.0.1:1", "unreachable"),
        ("signal", "SIGNAL_ACCOUNT", "+15555550199", "rejected"),
        ("matrix", "MATRIX_HOMESERVER", f"{CHATS}/api/v1/check?", "unreachable"),
    ],
)
def test_a_credential_is_tested_by_the_platforms_own_call(chats, name, variable, value, state):
    assert name == "matrix" or asked(name) == credentials.Verdict("ok", asked(name).detail)
    verdict = asked(name, **{variable: value})
    assert (verdict.state, verdict.variable) == (state, variable if state == "rejected" else "")


def asked(name, **changes):
    variables = declare.desired(**on(name)).config.env | on(name)["secrets"] | changes
    return credentials.ask(name, Network(None, {}, variables, "0.19.0")).result()


@on_one_release
def test_a_daemon_that_takes_any_account_for_its_own_proves_none(chats):
    chats("serve_one_account")
    assert "signal-cli runs with --account" in asked("signal", SIGNAL_ACCOUNT="+15555550199").doubt


def test_discord_is_told_who_calls_in_the_form_that_it_demands(monkeypatch):
    calls = []
    monkeypatch.setattr(web, "ask", lambda _, **options: calls.append(options) or web.Answer())
    monkeypatch.setattr(Network, "tls", lambda *_: None)
    asked("discord")
    assert re.match(r"DiscordBot \(https://\S+, 0\.19\.0\)", calls[0]["user_agent"])


def test_on_each_stand_in_an_owner_is_answered_a_guest_is_fenced_and_a_stranger_is_ignored(
    apart, scripted, chats, monkeypatch
):
    homes = {"slack": "C00000009", "mattermost": "h" * 26, "signal": "+15555550109"}
    declared = tree.merged(
        on(*homes, posture="guests"), {"chat": {name: {"home_channel": homes[name]} for name in homes}}
    )
    install(apart, declared)
    apart.env["PYTHONPATH"] = scenario.GUEST  # its sitecustomize leads Slack's library to the stand-in
    gateway.start(apart, *homes)
    eventually(lambda: chats("listening") == sorted(homes))

    def answers(user, text, ending):
        """On each platform at once. An adapter that was starved of time connects anew, and the stand-ins keep no
        message for it, so one that is not answered is said again."""
        since, said_at = len(chats("sent", since=0)), -math.inf

        def all_have_replied():
            nonlocal said_at
            replied = {each["platform"] for each in chats("sent", since=since) if re.search(ending, each["text"])}
            if time.monotonic() > said_at + 40:
                said_at = time.monotonic()
                for name in homes.keys() - replied:
                    typed = text.replace("/", "!" if name == "slack" else "/")
                    chats("say", platform=name, user=person(name, user), text=typed)
            return replied == set(homes)

        eventually(all_have_replied, seconds=180, instead=lambda: chats("sent", since=since))
        eventually(lambda: not files.read_json(apart.path / "gateway_state.json")["active_agents"])

    for name in homes:
        chats("say", platform=name, user=person(name, 3), text="let me in")
    answers(1, "hello from the owner", "You said: .*hello from the owner")
    answers(2, call("terminal", command="id"), "'terminal' does not exist")
    answers(2, "/yolo", "admin.only")
    assert not [each for each in scripted.model.calls() if "let me in" in each["heard"]]
    assert not [each for each in chats("sent", since=0) if each["chat"].endswith("3")]

    for name, value in apart.env.items():
        monkeypatch.setenv(name, str(value))
    way = Network(None, {}, {}, "")
    alerts = [way.for_the_bridge(name) | {"chat": chat, "message": "An alert."} for name, chat in homes.items()]
    for sent in [bridge.begin(agent.find(), "send", each) for each in alerts]:
        sent.result()
    assert {each["platform"]: each["chat"] for each in chats("sent", since=0) if each["text"] == "An alert."} == homes
