import json

from support import forge
from support.lab import HOME, call, eventually

SKILL = "---\nname: tea\ndescription: Making tea.\n---\nBoil water.\n"


def test_an_empty_remote_was_seeded_and_the_wiki_cloned(lab):
    assert "Never merge a pull request" in forge.git(lab, "brain", "show main:skills/homelab/SKILL.md")
    assert forge.git(lab, "brain", "log -1 --format=%an main") == "Test agent"
    assert lab.as_agent("cat projects/homelab-wiki/index.md") == "The lab"


def test_hermes_own_skills_load_and_stay_out_of_git(lab):
    assert "arXiv" in lab.ask(call("skill_view", name="arxiv"))
    lab.sh("hermesctl sync")
    assert forge.git(lab, "brain", "ls-tree -r --name-only main skills") == "skills/homelab/SKILL.md"


def test_one_tick_of_the_real_scheduler(lab):
    lab.ask(call("memory", action="add", target="memory", content="The owner likes oolong"))
    forge.push(lab, "brain", "skills/tea/SKILL.md", SKILL)
    forge.push(lab, "wiki", "index.md", "The new lab")
    lab.sh("switch-model set spare --no-probe")
    discord, telegram = lab.tell_discord("", user="100000000000000055"), lab.tell("", user=555)
    due = ("brain-sync", "repos-pull", "failing", "passing", "report")
    try:
        lab.make_due(*due)
        eventually(lambda: all(lab.jobs()[name]["last_run_at"] for name in due), 150)
    finally:
        lab.sh("switch-model undo --no-probe")

    assert "oolong" in forge.git(lab, "brain", "show main:memories/MEMORY.md")
    assert "Boil water" in lab.ask(call("skill_view", name="tea"))
    assert lab.as_agent("cat projects/homelab-wiki/index.md") == "The new lab"
    [alert] = discord()
    assert (alert["channel"], "the disk is on fire" in alert["text"]) == ("100000000000000002", True)
    assert lab.as_agent("ls passing.log asleep.ran 2>&- || true") == "passing.log"
    assert "model spare." in telegram()[0]["text"]  # a declared job follows a switch
    prompt = lab.settings["hermes_cron"]["report"]["prompt"]
    assert any(prompt in each["heard"] for each in lab.control("model/calls"))


def test_jobs_are_reconciled_by_name(lab):
    lab.sh("hermes cron create 'every 9d' mine --name own --deliver discord; hermes cron create 1d twin --name passing")
    before = lab.jobs()["failing"]
    lab.settings["hermes_cron"]["failing"]["schedule"] = "every 2 days"
    del lab.settings["hermes_cron"]["asleep"]
    lab.converge(tags="cron")
    listing = lab.sh("hermes cron list --all")
    assert [listing.count(f"Name:      {name}\n") for name in ("own", "passing", "asleep")] == [1, 1, 0], listing
    after = lab.jobs()["failing"]
    assert (after["id"], after["last_run_at"], after["schedule"]["minutes"]) == (
        before["id"],
        before["last_run_at"],
        2880,
    )
    assert "asleep" not in lab.sh(f"ls {HOME}/scripts")
    lab.sh(f"hermes cron remove {lab.jobs()['own']['id']}")
    lab.keep()  # for the converge after the last test of this file


def test_the_agent_delegates_to_opencode_which_gets_its_key_and_does_not_hang(lab):
    assert "opencode run" in lab.ask(call("skill_view", name="delegate-coding"))
    answer = lab.ask(call("terminal", command="echo key=$OPENCODE_GO_API_KEY.; opencode run 'write a parser'"))
    assert "key=." in answer
    assert "write a parser" in answer.partition("key=.")[2]
    calls = [each for each in lab.control("model/calls") if "/delegate/" in each["path"]]
    assert {(each["model"], each["key"]) for each in calls} == {("kimi-k3", "opencode-secret-33c0")}
    quota = {"type": "error", "error": {"type": "GoUsageLimitError", "message": "limit reached"}}
    lab.script(**{"kimi-k3": {"status": 429, "body": quota, "headers": {"Retry-After": "3600"}}})
    assert lab.ssh("bash", "-c", "mkfifo /tmp/open; opencode run more <>/tmp/open").returncode == 1
    lab.sh("opencode auth list")
    assert lab.sh("pgrep opencode || true") == ""


def test_opencode_runs_the_declared_model_or_fails(lab):
    def run(line):
        since = len(lab.control("model/calls"))
        status = lab.ssh("sh", "-c", f"cd /home/hermes/work; opencode {line}").returncode
        return status, lab.control("model/calls", since=since)

    own = dict.fromkeys(("model", "small_model"), "opencode-go/glm-5.3")
    own["agent"] = {"build": {"permission": {"subagent": "allow"}}}
    lab.as_agent(f"git init -q work; echo '{json.dumps(own)}' > work/opencode.json")
    status, calls = run("run hello")
    assert (status, {each["model"] for each in calls}) == (0, {"kimi-k3"})
    assert "subagent" not in calls[0]["tools"]  # with which the model could choose another
    assert run("run -m opencode-go/glm-5.3 hello") == (1, [])
    lab.settings["hermes_opencode"]["model"] = "kimi-k33"
    lab.converge(tags="toolchain")
    assert run("run hello") == (1, [])
    lab.keep()  # for the converge after the next test


def test_reach(lab):
    login = json.loads(lab.as_agent("cat .local/share/forgejo-cli/keys.json"))["hosts"]["forge.example"]
    assert login["token"] == "forgejo-secret-0b7d"
    own_key, agents_key = (lab.container.folder / "key.pub").read_text(), lab.as_agent("cat .ssh/id_ed25519.pub")
    lab.settings["hermes_ssh"]["inbound"] = [agents_key]
    assert "would lock you out" in lab.playbook(tags="access").text
    lab.settings["hermes_ssh"]["inbound"] = [own_key]
    lab.converge(tags="access")
    assert lab.ssh("true").returncode == 0
    assert "Permission denied" in lab.ssh("hermesctl", "sync").stderr  # the forge's own list of keys no longer counts
    del lab.settings["hermes_ssh"]["inbound"]
    lab.settings["hermes_ssh"]["hosts"]["forge"]["host_key"] = own_key
    lab.converge(tags="access")
    assert lab.as_agent("ssh forge true 2>&1 || true").endswith("Host key verification failed.")
