from support.lab import DISCORD_CHANNEL, call, call_deferred


def test_telegram_is_answered_by_the_primary_with_its_key(lab):
    assert "model kimi-k3. You said: good morning" in lab.ask("good morning")
    calls = [each for each in lab.control("model/calls") if each["heard"].startswith("good morning")]
    assert (calls[0]["path"], calls[0]["key"]) == ("/go/v1/chat/completions", "opencode-secret-33c0")
    assert calls[0]["headers"]["x-opencode-session"]


def test_discord_is_answered_in_a_thread_for_each_message(lab):
    first = lab.reply(lab.tell_discord("first topic"), "You said: ")
    second = lab.reply(lab.tell_discord("second topic"), "second topic")
    assert first["thread_in"] == second["thread_in"] == DISCORD_CHANNEL
    assert first["channel"] != second["channel"]


def test_a_stranger_is_ignored(lab):
    telegram = lab.tell("stranger here", user=555)
    discord = lab.tell_discord("stranger here", user="100000000000000055")
    # Each platform takes messages in order, so an answer to these shows that the stranger's were seen.
    lab.ask("owner here")
    lab.reply(lab.tell_discord("owner here"), "owner here")
    assert not [message for message in telegram() if message["chat"] == 555]
    assert len({message["channel"] for message in discord()}) == 1
    assert not [each for each in lab.control("model/calls") if "stranger here" in each["heard"]]


def test_each_fallback_answers_when_those_before_it_are_down(lab):
    down = {"status": 403, "body": {"error": {"message": "down"}}}
    lab.script(**{"kimi-k3": down})
    assert "model lab-model." in lab.reply(lab.tell_discord("primary is down"))["text"]
    lab.script(**{"kimi-k3": down, "lab-model": down})
    assert "model spare." in lab.reply(lab.tell_discord("two are down"))["text"]
    keys = {each["model"]: each["key"] for each in lab.control("model/calls")}
    assert (keys["lab-model"], keys["spare"]) == ("lab-secret-c4d8", "no-key-required")


def test_the_agent_opens_a_page_in_a_sandboxed_chromium(lab):
    assert "Lab page" in lab.ask(
        call_deferred("mcp__playwright__browser_navigate", url="http://127.0.0.1:18110/page.html")
    )
    renderer = lab.sh("pgrep --newest --full 'chromium.*--type=[r]enderer'")
    assert lab.sh(f"readlink /proc/{renderer}/ns/pid") != lab.sh("readlink /proc/1/ns/pid")
    assert "--no-sandbox" not in lab.sh("ps -eww -o args")


def test_an_awkward_secret_arrives_byte_for_byte(lab):
    assert lab.settings["hermes_secrets"]["AWKWARD"].encode().hex() in lab.ask(call_deferred("mcp__local__word"))


def test_autonomous_runs_a_dangerous_command_unasked_and_only_inside_its_home(lab):
    lab.as_agent("mkdir -p scratch/deep")
    lab.sh("install -d -m 777 /srv/open-to-all")
    answer = lab.ask(call("terminal", command="rm -rf ~/scratch; touch /srv/open-to-all/file"))
    assert "Read-only file system" in answer
    assert lab.as_agent("ls -d scratch 2>/dev/null || true") == ""
