"""Under the household posture, guests have memory, reminders, speech and named MCP servers, and nothing more."""

import json
import sys

import pytest

from hermes_host.commands.try_.fake_services import OWNER
from hermesctl import audit
from hermesctl.audit import jobs, undeclared
from hermesctl.base import envfile, files, tree, typed, yamlfile
from hermesctl.base.errors import Failure
from hermesctl.base.run import Run
from hermesctl.contract import layout
from hermesctl.contract.desired import PARTS
from hermesctl.engine import verify
from hermesctl.hermes import agent, declared
from hermesctl.services.configuration import household_jobs
from support import declare, places, tools
from support.home import URL
from support.lab import call, call_deferred, eventually
from support.observed import Observed
from support.releases import on_one_release

GUEST = 222
SERVER = {"command": sys.executable, "args": [str(tools.ROOT / "tests/support/guest/mcp_server.py")]}
SERVERS = {name: {"url": f"http://192.0.2.30/{name}"} for name in ("calendar", "lab")}
FAMILY = {
    "posture": "household",
    "chat": {"telegram": {"owners": [OWNER], "guests": [GUEST], "home_channel": OWNER}},
    "toolsets": {"chat": ["todo", "memory", "cronjob", "tts", "calendar"]},
    "mcp_servers": SERVERS,
    "cron": {"news": {"schedule": "every 1h", "prompt": "Read the news.", "toolsets": ["lab"]}},
}
OF_A_REMINDER = ["todo", "memory", "calendar"]


def family(**changes):
    return FAMILY | changes


def keep(**changes):
    state = declare.desired(**family(**changes))
    for part in (state.config, state.cron):
        files.write_record(declared.file_of(part.part), typed.dump(part, PARTS[part.part]))
    return state.config


def in_hermes(home, code):
    tools.run(*home.inside, home.venv / "bin/python", "-Ic", f"from cron.jobs import *; {code}", env=home.env)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        *(({"toolsets": {"chat": [name]}}, f"{name} is not for guests") for name in ("terminal", "session_search")),
        ({"toolsets": {"chat": ["playwright"]}, "mcp_servers": {"playwright": {}}}, "playwright is not for guests"),
        ({"toolsets": {"chat": ["a"]}, "mcp_servers": {"a": {"command": "playwright-mcp"}}}, "a is not for guests"),
        ({"toolsets": {"chat": ["file"]}, "mcp_servers": {"file": SERVERS["lab"]}}, "file is not for guests"),
        ({"toolsets": {"cron": ["lab"]}}, "lab is more than a household's reminder may have"),
        ({"config": {"platform_toolsets": {"cron": ["file"]}}}, "is pinned by the household posture"),
        *(
            ({"cron": {"a": {"schedule": "every 1h", "prompt": "x", "toolsets": [name]}}}, "memory can steer a job")
            for name in ("terminal", "tts", "session_search")
        ),
        ({"plugins": {"a": {"repo": "https://forge.example/a", "commit": "a" * 40, "platforms": "cron"}}}, "reminders"),
        ({"posture": "guests"}, "calendar is not for guests"),
    ],
)
def test_what_would_give_more_is_refused(changes, expected):
    assert expected in str(declare.problems(**family(**changes)))


def test_a_reminder_has_what_every_chat_has_and_the_policy_lists_nothing_that_needs_the_guard():
    chat = FAMILY["chat"] | {"discord": {"owners": ["1" * 18]}}
    secrets = declare.with_secrets("DISCORD_BOT_TOKEN")
    state = declare.desired(**family(chat=chat, secrets=secrets, toolsets={"telegram": ["web", "cronjob", "calendar"]}))
    assert state.config.managed["platform_toolsets"] == {
        "telegram": ["web", "calendar"],
        "discord": ["web", "vision", "clarify", "todo", "skills", "memory", "no_mcp"],
        "cron": ["web", "no_mcp"],
    }
    assert ("192.0.2.30", 80) in [(each.host, each.port) for each in state.gateway.egress]


class Bot(Observed):
    """Its Telegram carries voice messages, and notes each file that the bot sends."""

    def set_up(self, monkeypatch, folder):
        self.attached, voice = [], folder / "voice.ogg"
        voice.write_bytes(b"OggS" + bytes(200))
        sound = {"file_id": "f", "file_unique_id": "u", "duration": 1}
        result, message = self.telegram.result, self.telegram._message

        def with_files(method, body):
            if method in ("sendVoice", "sendAudio", "sendDocument"):
                self.attached.append(method)
                return message(GUEST, "")
            return sound | {"file_path": str(voice)} if method == "getFile" else result(method, body)

        def spoken(chat, text):
            return message(chat, text) | ({"text": None, "voice": sound} if text == "VOICE" else {})

        monkeypatch.setattr(self.telegram, "result", with_files)
        monkeypatch.setattr(self.telegram, "_message", spoken)

    def run(self, config, **variables):
        speaker = {"type": "command", "command": "cp {input_path} {output_path}", "output_format": "mp3"}
        listener = {"type": "command", "command": "echo buy some milk > {output_path}"}
        own = {"model": {"provider": "custom", "default": "local", "base_url": f"{URL}/local/v1"}}
        own |= {"mcp_servers": {name: SERVER | {"env": {"WORD": name}} for name in SERVERS}}
        own |= {
            kind: {"provider": "own", "providers": {"own": it}} for kind, it in (("tts", speaker), ("stt", listener))
        }
        own |= {"platforms": {"telegram": {"extra": {"base_url": f"{URL}/bot"}}}}
        self.home.write("../managed/config.yaml", yamlfile.dump(config.managed))
        self.start(own, envfile.render(config.env | variables))

    def say(self, text, user=GUEST, answer="scripted model"):
        since = self.telegram.say(text, user, user)
        eventually(lambda: answer in str(self.telegram.sent(since)), pause=0.05)
        self.wait_until_idle()
        return " ".join(each["text"] for each in self.telegram.sent(since)).replace("\\", "")

    def results(self, *orders, user=GUEST):
        """Have the model make these calls in one turn, and give what each returned."""
        self.say("".join(orders), user)
        return next(each["results"] for each in reversed(self.model.calls()) if len(each["results"]) == len(orders))


@pytest.fixture
def bot(apart, scripted, monkeypatch, tmp_path):
    bot = Bot(apart, scripted, monkeypatch)
    bot.set_up(monkeypatch, tmp_path)
    return bot


@pytest.mark.slow
def test_a_guest_has_reminders_speech_and_memory_and_nothing_beyond(bot, release, tmp_path):
    is_old = release == "0.19.0"
    deferred = call if is_old else call_deferred

    def cron(**arguments):
        return deferred("cronjob" if is_old else "cronjob_manage", **arguments)

    in_hermes(bot.home, "create_job('Read the news.', 'every 1h', 'news', enabled_toolsets=['lab'])")
    [news] = bot.agent.cron_jobs()
    bot.run(keep())

    assert "buy some milk" in bot.say("VOICE")
    target = tmp_path / "chosen.mp3"
    bot.results(call("memory", action="add", target="memory", content="Bins go out on Monday."))
    [spoken] = bot.results(call("text_to_speech", text="Hello", output_path=str(target)))
    eventually(lambda: bot.attached, seconds=20, instead=lambda: spoken)
    assert not target.exists()
    assert "Bins go out" in (bot.home.path / "memories/MEMORY.md").read_text()
    speech, bot.attached[:] = json.loads(spoken)["file_path"], []

    new = {"action": "create", "schedule": "every 9d", "prompt": "x"}
    more = {"enabled_toolsets": ["terminal"], "script": "a.sh", "no_agent": True, "monitor": "a.sh", "workdir": "/"}
    more |= {"skills": ["a"], "skill": "a"}
    more |= {"context_from": [news["id"]], "model": {"model": "dear"}, "base_url": URL, "deliver": f"telegram:{OWNER}"}
    said = bot.results(cron(**new | more), cron(**new | {"deliver": "all"}), cron(**new | {"prompt": " news"}))
    assert f"A reminder has no {' or '.join(sorted(more))}" in said[0]
    assert ("has no deliver" in said[1], "has that name" in said[2]) == (True, True)
    said = bot.results(*(cron(action=each, job_id=news["id"], prompt="x") for each in ("update", "remove", "run")))
    assert ["not one reminder" in each for each in said] == [True, True, False]
    assert "can only create" in said[2]
    assert bot.agent.cron_jobs() == [news]

    bot.results(cron(**new | {"name": "bins", "no_agent": False, "deliver": "origin"}))
    listed, refused = bot.results(cron(action="list"), cron(action="remove", job_id="bins"), user=OWNER)
    assert (json.loads(listed)["jobs"], "not one reminder" in refused) == ([], True)
    changed, listed = bot.results(cron(action="update", job_id="bins", prompt="Bins!"), cron(action="list"))
    assert [job["prompt_preview"] for job in json.loads(listed)["jobs"]] == ["Bins!"], changed
    assert bot.agent.cron_jobs()[1]["enabled_toolsets"] == OF_A_REMINDER

    # The scripted model would obey these lines in the guest's own message, so they are put into the job afterwards.
    tries = [call("terminal", command="id"), *(deferred(f"mcp__{name}__word") for name in ("lab", "calendar"))]
    bot.model.script(local={"text": f"Time for the bins. MEDIA:{speech}"})
    since = len(bot.telegram.sent())
    job = bot.agent.cron_jobs()[1]["id"]
    in_hermes(bot.home, f"update_job({job!r}, {{'prompt': {''.join(tries)!r}}}); trigger_job({job!r})")
    eventually(lambda: bot.agent.cron_jobs()[1]["last_status"], seconds=60)
    [delivered] = [each for each in bot.telegram.sent(since) if "Time for the bins" in each["text"]]
    assert (int(delivered["chat"]), bot.attached) == (GUEST, [])
    run = next(each for each in reversed(bot.model.calls()) if len(each["results"]) == len(tries))
    offered = {"todo", "mcp__calendar__word"} if is_old else {"tool_search", "tool_describe", "tool_call"}
    assert set(run["tools"]) == {"memory", *offered}
    assert "does not exist" in run["results"][0]
    assert [name.encode().hex() in str(run["results"]) for name in ("lab", "calendar")] == [False, True]

    bot.model.script()
    assert "admin" in bot.say("/yolo", answer="admin")
    files.remove_record(declared.file_of("config"))
    assert "success" not in bot.results(cron(action="list"))[0]  # without the guard's record, there is no such tool


@pytest.fixture
def hosted(home, monkeypatch):
    places.move(monkeypatch, layout.STATE, home.path.parent / "state")
    config = keep()
    home.write("../managed/.env", envfile.render(config.env | declare.with_secrets()))
    home.write("../managed/config.yaml", yamlfile.dump(config.managed))
    home.write("config.yaml", yamlfile.dump(config.home))
    for name, value in home.env.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setattr(
        declared.Declared, "part", lambda _, cls: declared.records.load(cls, declared.file_of(cls.part))
    )
    return agent.find()


def made_by(user, name, **fields):
    fields = {
        "deliver": "origin",
        "origin": {"platform": "telegram", "chat_id": str(user), "user_id": str(user)},
    } | fields
    return f"create_job('Say so.', 'every 1d', {name!r}, **{fields!r})"


def confine(hosted, **changes):
    household_jobs.confine(hosted, declare.desired(**family(**changes)).config, run := Run())
    return [change.what for change in run.changes]


@pytest.mark.slow
def test_the_launcher_refuses_an_old_job_with_more_until_a_converge_has_confined_it(home, hosted):
    old = [made_by(OWNER, "disk", script="a.sh"), made_by(OWNER, "wide", enabled_toolsets=["todo", "terminal"])]
    old += [
        made_by(OWNER, "servers", enabled_toolsets=["todo"]),
        made_by(GUEST, "bins", enabled_toolsets=OF_A_REMINDER),
    ]
    in_hermes(home, "; ".join([*old, "create_job('x', 'every 1h', 'news', enabled_toolsets=['lab'])"]))
    with pytest.raises(Failure, match=r"(?s)disk is not declared.*: script.*wide.*: enabled_toolsets.*servers"):
        verify.require_a_closed_gate(hosted)
    assert confine(hosted) == [
        "pause the agent's cron job disk, as only a declared job may have script in a household",
        "narrow the toolsets of the agent's cron job wide to todo, no_mcp",
        "narrow the toolsets of the agent's cron job servers to todo, no_mcp",
    ]
    assert confine(hosted) == []
    verify.require_a_closed_gate(hosted)


@on_one_release
@pytest.mark.parametrize(("place", "planted"), [("telegram", "cronjob"), ("cron", "lab")])
def test_the_launcher_refuses_a_list_with_more(home, hosted, place, planted):
    policy = hosted.declared.policy()
    tree.section(policy, "platform_toolsets")[place].append(planted)
    home.write("../managed/config.yaml", yamlfile.dump(policy))
    with pytest.raises(Failure, match=f"{place} also gets {planted}"):
        verify.require_a_closed_gate(hosted)


@on_one_release
def test_reminders_are_no_trouble_and_end_with_their_makers_access(home, hosted):
    made = [made_by(GUEST, "pills", repeat=3), made_by(OWNER, "bins"), "create_job('x', 'every 1h', 'by hand')"]
    in_hermes(home, "; ".join(made))
    found = audit.run(hosted, checks=[undeclared.extras, jobs.endings], parts=["gate", "release", "jobs"])
    assert [each.message for each in found if each.id.endswith("cron") or each.id.startswith("cron")] == [
        "Nobody declared or approved: by hand."
    ]
    alone = {"telegram": {"owners": [OWNER], "home_channel": OWNER}}
    assert confine(hosted, chat=alone, posture="personal") == [
        "pause the agent's cron job pills, as whoever made it no longer gets in"
    ]
    assert [job["enabled"] for job in hosted.cron_jobs()] == [False, True, True]
