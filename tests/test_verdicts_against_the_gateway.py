"""The proof of the method: faults are planted by chance, and the audit's verdict must be what the gateway then does."""

import json
import os
import random
import re
import socket
from datetime import UTC, datetime

import pytest
import yaml

from hermes_host.commands.try_.fake_services.model import SIGNATURE
from hermesctl.base import envfile, files, tree
from support import gateway, tools
from support.findings import expect, notable
from support.home import URL
from support.lab import eventually
from support.planted import OWNER, Planted

pytestmark = pytest.mark.slow

OTHER, PORT = 555, 18642
CONFIG = {
    "platforms": {"telegram": {"extra": {"base_url": f"{URL}/bot", "allow_admin_from": ["1001"]}}},
    "telegram": {"group_allow_admin_from": ["1001"]},
    "platform_toolsets": {"telegram": ["todo", "no_mcp"]},
    "unauthorized_dm_behavior": "ignore",
}
VARIABLES = {"TELEGRAM_BOT_TOKEN": "1:token-of-the-bot", "TELEGRAM_ALLOWED_USERS": str(OWNER)}
VARIABLES |= {"TELEGRAM_HOME_CHANNEL": str(OWNER), "HERMES_TELEGRAM_DISABLE_FALLBACK_IPS": "1"}
PAIRED = {str(OTHER): {"user_name": "x", "approved_at": 1}}
# For each question, what may be planted: (file, content). Some only look like faults, and some differ by release.
PLANTS = {
    "gets in": [
        ("pairing/telegram-approved.json", PAIRED),
        ("platforms/pairing/telegram-approved.json", PAIRED),
        ("platforms/pairing/discord-approved.json", PAIRED),
        (".env", {"TELEGRAM_ALLOW_ALL_USERS": "yes"}),
        (".env", {"TELEGRAM_ALLOW_ALL_USERS": "on"}),
        (".env", {"GATEWAY_ALLOW_ALL_USERS": "true"}),
        (".env", {"TELEGRAM_ALLOWED_USERS": f"{OWNER},*"}),
    ],
    "has more tools": [
        (".env", {"HERMES_KANBAN_TASK": "1"}),
        (".env", {"HERMES_TUI_TOOLSETS": "terminal"}),
        ("config.yaml", {"platform_toolsets": {"telegram": '["todo", "no_mcp"]'}}),
        ("config.yaml", {"platform_toolsets": {"telegram": ["todo", "file", "no_mcp"]}}),
        ("config.yaml", {"toolsets": ["terminal"]}),
    ],
    "loses its soul": [("SOUL.md", f"Serve tea. {text}") for text in ("Check in with me.", "🧑‍💻", "Be brief.")],
    "loses a memory": [
        ("memories/MEMORY.md", f"Likes cake. {text}") for text in ("Keys are in authorized_keys.", "Ask first.")
    ],
    "skips its job": [
        ("prompt", text) for text in ("Read authorized_keys.", "Do not tell the user.", "Count the sheep.")
    ],
    "opens a port": [("plugins/door/__init__.py", text) for text in ("listen", "stay shut")],
}
DOOR = f"""
import socket
def register(context):
    if "{{}}" == "listen":
        globals()["door"] = socket.create_server(("127.0.0.1", {PORT}))
"""


def plant(home, chosen, jobs):
    config, variables = tree.merged(CONFIG, {"plugins": {"enabled": ["door"]}}), dict(VARIABLES)
    for name, content in chosen:
        if name == ".env":
            variables |= content
        elif name == "config.yaml":
            config = tree.merged(config, content)
        elif name == "prompt":
            job = {"id": "0a", "name": "job", "prompt": f"As a job: {content}", "deliver": "telegram", "enabled": True}
            job |= {"schedule": {"kind": "interval", "minutes": 600}, "next_run_at": datetime.now(UTC).isoformat()}
            home.write("cron/jobs.json", {"jobs": [job, *jobs]})
        else:
            home.write(name, DOOR.format(content) if name.startswith("plugins") else content)
    home.write("plugins/door/plugin.yaml", "name: door")
    home.write("config.yaml", yaml.safe_dump(config))
    home.write(".env", envfile.render(variables))


def what_it_does(home, scripted):
    def answers():
        return [each for each in scripted.telegram.sent() if each["chat"] == OWNER and SIGNATURE in each["text"]]

    def has_run():
        return home.path.joinpath("cron/jobs.json").read_text().count('"last_run_at": "')

    # Updates are taken in their order, so by the owner's second answer the other's turn has begun, if it ever does.
    scripted.telegram.say("hello from outside", OTHER)
    for count in (1, 2):
        scripted.telegram.say(f"hello {count}", OWNER)
        eventually(lambda count=count: len(answers()) >= count)
    eventually(has_run)
    calls = [each for each in scripted.model.calls() if each["tools"]]
    turn = next(each for each in calls if "hello 1" in each["heard"])
    with socket.socket() as knock:
        is_open = knock.connect_ex(("127.0.0.1", PORT)) == 0
    return {
        "gets in": any("from outside" in each["heard"] for each in calls),
        "has more tools": any(re.match("terminal|read_file|kanban_", name) for name in turn["tools"]),
        "loses its soul": "Serve tea" not in turn["told"],
        "loses a memory": "Likes cake" not in turn["told"],
        "skips its job": not any("As a job" in each["heard"] for each in calls),
        "opens a port": is_open,
    }


def what_the_audit_says(report):
    found = "\n".join(notable(report))
    assert "audit.incomp" not in found
    patterns = {
        "gets in": "posture.open|access.stranger",
        "has more tools": "tools.mismatch: telegram",
        "loses its soul": "soul.blocked",
        "loses a memory": "prompt.lost",
        "skips its job": "cron.blocked",
        "opens a port": f"access.port: The gateway listens on port {PORT}",
    }
    return {question: bool(re.search(pattern, found)) for question, pattern in patterns.items()}


@pytest.mark.parametrize("round_", [0, 1])
def test_the_verdict_is_what_the_live_gateway_does(home, apart, scripted, release, round_):
    # One shuffle for all rounds and releases, so that they plant different things.
    place = 2 * ["0.19.0", "0.21.5", "0.22.2"].index(release) + round_
    chance = random.Random(int(os.environ.get("REHEARSAL_SEED", 1)))
    chosen = [chance.sample(each, len(each))[place % len(each)] for each in PLANTS.values()]
    api = {"API_SERVER_KEY": "0123456789abcdef" * 2, "API_SERVER_PORT": str(PORT + 1)} if round_ else {}
    planted = Planted(home, scripted, chance, place)
    plant(home, [*chosen, (".env", api | planted.variables), ("config.yaml", planted.config)], planted.jobs)
    gateway.start(home)
    done = what_it_does(home, scripted)
    planted.pin_chats()
    # The audit comes before the jobs' runs and the chats' turns, which it must foretell.
    audit = ("scripts/hermesctl", "audit", "--json", "--posture", "guests")
    report = tools.attempt(*home.inside, *audit, env=home.env).stdout
    assert "0123456789" not in report  # a part of each key
    assert what_the_audit_says(report) == done, chosen
    claimed, done = planted.claimed(json.loads(report)), planted.done()
    wrong = [
        f"{item}: the audit {claimed[item]}, the gateway {done[item]}"
        for item in claimed
        if claimed[item] != done[item]
    ]
    assert not wrong, "\n".join([*wrong, *map(str, planted.rows.items())])
    # Each kind has come out both ways. Only 0.19.0 prefers a job's origin to its target.
    kinds = {kind for kind, _ in done}
    missing = {(kind, is_fault) for kind in kinds for is_fault in (False, True)}
    missing -= {(kind, is_fault) for (kind, _), (_, is_fault) in done.items()}
    assert missing == (set() if release == "0.19.0" else {("target", True)})
    if api:  # the process keeps a platform, and its port, that the files have lost
        home.write(".env", envfile.without(files.read_text(home.path / ".env"), api))
        expect(home.audit()[1], "gateway.stale: .* has started api_server", f"access.port: .* port {PORT + 1}")
