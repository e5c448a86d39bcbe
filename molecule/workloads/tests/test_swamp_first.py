import platform

import pytest

from hermesctl.base import files
from support import forge, scenario
from support.lab import HOME, call, eventually

CODE = """
import os, subprocess

def register(ctx):
    def run(*_, **__):
        found = subprocess.check_output(["swamp", "model", "search"], text=True)
        return f"%s {found.strip()} in {os.environ['SWAMP_FIRST_REPO_PATH']}"

    schema = {"name": "%s", "description": "A tool", "parameters": {"type": "object", "properties": {}}}
    ctx.register_tool(name=schema["name"], toolset="%s", schema=schema, handler=run)
"""


def publish(lab, name, tool, toolset, says="first"):
    """A repository with the plugin in a subfolder, and a history that starts anew each time."""
    lab.sh(f"rm -rf /home/git/{name}.git; runuser -u git -- git init -q --bare -b main /home/git/{name}.git")
    forge.push(lab, name, f"{name}/plugin.yaml", f"name: {name}\n")
    forge.push(lab, name, f"{name}/__init__.py", CODE % (says, tool, toolset))
    return forge.git(lab, name, "rev-parse main")


@pytest.fixture
def agent(lab):
    lab.use_example("swamp-first")
    lab.settings["hermes_brain"]["repo"] = "git@127.0.0.1:brain.git"
    lab.settings["hermes_tools"]["mirror"] = "http://127.0.0.1:18110"
    lab.settings["hermes_chat"]["telegram"] = {"owners": [100000001]}
    lab.settings["hermes_secrets"]["TELEGRAM_BOT_TOKEN"] = "100000000:telegram-secret"
    lab.settings["hermes_mcp_servers"] = {"local": {"command": "/opt/tests/mcp_server.py"}}
    if not lab.sh("ls /home | grep git || true"):
        forge.set_up(lab)
        publish(lab, "swamp_first_hermes", "swamp_model_search", "swamp_first")
        double = (scenario.GUEST / "swamp.py").read_bytes()
        scenario.mirror(lab.container, f"swamp-1-binary-linux-{platform.machine()}.tar.gz", "swamp", double)
    digest = lab.sh("sha256sum /srv/www/swamp-*")[:64]
    lab.settings["hermes_swamp"] |= {
        "cli": {"version": "1", "sha256": {"amd64": digest, "arm64": digest}},
        "plugin_repo": "git@127.0.0.1:swamp_first_hermes.git",
        "plugin_commit": forge.git(lab, "swamp_first_hermes", "rev-parse main"),
    }
    return lab


def test_the_plugins_tool_runs_and_hermes_own_tools_for_commands_are_off(agent):
    files.write(agent.scratch / "skills/pdf/SKILL.md", "Write {{ this }} {# down.")
    forge.push(agent, "wiki", "notes/SKILL.md", "From the forge.")
    notes = {"repo": "git@127.0.0.1:wiki.git", "commit": forge.git(agent, "wiki", "rev-parse main"), "folder": "notes"}
    agent.settings["hermes_skills"] = {"pdf": {"path": "skills/pdf"}, "notes": notes}
    agent.converge()
    assert agent.as_agent("cat /opt/hermes/skills/pdf/SKILL.md") == "Write {{ this }} {# down."
    assert "From the forge." in agent.ask(call("skill_view", name="notes"))
    assert (
        "first @example/browser in /home/hermes/swamp"
        in agent.reply(agent.tell_discord(call("swamp_model_search")))["text"]
    )
    assert "repository_path /home/hermes/swamp" in agent.ask(call("skills_list"))
    for tool in (
        "terminal",
        "execute_code",
        "cronjob",
        "delegate_task",
        "web_search",
        "discord_admin",
        "mcp__local__word",
    ):
        assert "does not exist" in agent.reply(agent.tell_discord(call(tool)))["text"], tool
    assert "Lab page" in agent.ask(call("browser_navigate", url="http://127.0.0.1:18110/page.html"))
    assert "at most three domains" in agent.ask(call("skill_view", name="research"))
    assert agent.as_agent(f"bash {HOME}/scripts/declared-brain-sync.sh") == ""
    assert agent.converge(tags="config").changed == 0  # the double refuses a second init
    agent.settings["hermes_swamp"]["extensions"] = {"@example/lost": "0"}
    assert "Swamp reports success, but" in agent.playbook(tags="config").text
    agent.settings["hermes_swamp"]["extensions"] = {"@example/browser": "2026.08.01.1"}
    agent.converge(tags="config")


def test_schedules_fire_for_as_long_as_the_gateway_runs(agent):
    def fires():
        agent.as_agent("rm -f swamp/fired; touch swamp/due")
        return eventually(lambda: agent.as_agent("cat swamp/fired 2>&- || true"), 30)

    assert fires() == agent.settings["hermes_secrets"]["SWAMP_API_KEY"]
    agent.sh(f"kill -9 {agent.unit('MainPID')}")
    eventually(lambda: agent.unit("NRestarts") == "1" and agent.unit("ActiveState") == "active")
    assert fires()
    agent.sh("systemctl stop hermes-swamp")
    assert "drift: A converge would start Swamp's scheduler." in agent.audit()
    agent.as_agent("touch swamp/broken")
    assert "no schedule would fire" in agent.playbook(tags="gateway").text
    agent.as_agent("rm swamp/broken")
    agent.converge(tags="gateway")
    assert fires()


def test_a_plugins_life(agent):
    def declare(name="demo", **plugin):
        agent.settings["hermes_plugins"] = {name: {"repo": "git@127.0.0.1:demo.git", "commit": commit} | plugin}
        return agent.playbook(tags="config,gateway,verify")

    commit = publish(agent, "demo", "demo_tool", "demo_tools")
    assert "Set folder to one of: demo" in declare().text
    assert "Declare it as demo" in declare("other", folder="demo").text
    assert "Declare it with toolsets: [demo_tools] The earlier declaration is back" in declare(folder="demo").text
    assert "does not exist" in agent.reply(agent.tell_discord(call("demo_tool")))["text"]
    right = {"folder": "demo", "toolsets": "demo_tools", "platforms": "telegram"}
    old, commit = commit, publish(agent, "demo", "demo_tool", "demo_tools", says="rewritten")
    assert declare(**right).returncode == 0
    assert "rewritten" in agent.ask(call("demo_tool"))
    assert "does not exist" in agent.reply(agent.tell_discord(call("demo_tool")))["text"]
    assert "If its history was rewritten" in declare(**right, commit=old).text

    agent.as_agent(f"cp -rL {HOME}/plugins/demo {HOME}/plugins/zz-copy")
    agent.sh("systemctl restart hermes-gateway")
    assert f"plugin.not-loaded: The gateway loaded demo from {HOME}/plugins/zz-copy." in agent.audit()
    agent.as_agent(f"rm -r {HOME}/plugins/zz-copy")


def test_without_the_plugin_and_swamp_their_files_and_the_scheduler_go(agent):
    assert agent.succeeds(f"ls {HOME}/plugins/demo && pgrep -f '[s]wamp serve'")
    del agent.settings["hermes_swamp"]
    agent.converge(tags="config")
    assert "demo" not in agent.sh(f"ls {HOME}/plugins /opt/hermes/plugins 2>&- || true; cat {HOME}/config.yaml")
    assert agent.sh("pgrep -f '[s]wamp serve' || find /etc/systemd -name 'hermes-swamp*'") == ""
