import json
import re
import shlex

import pytest
import yaml

from support import tools
from support.lab import HOME, call, eventually
from support.pasting import paste

IMAGE = "localhost:1/sandbox"  # so that Docker looks for it on loopback only
PROMPT = "Sum up {{ lookup('pipe', 'id') }} and ${HOME}.\nBe brief."
ADDED = {"vault_weather_api_key": "w3ather-Secret-77", "vault_notes_notes_token": "n0tes-Secret-4411"}
ADDING = f"""
hermes config set agent.max_turns 41
hermes config set WEATHER_API_KEY {ADDED["vault_weather_api_key"]}
echo SEARXNG_URL=http://127.0.0.1:18120 >> {HOME}/.env
yes | hermes mcp add notes --command /opt/tests/mcp_server.py --env NOTES_TOKEN={ADDED["vault_notes_notes_token"]}
mkdir -p {HOME}/scripts; echo 'print("full")' > {HOME}/scripts/disk.py
hermes cron create '0 7 1 1 *' --name disk --script disk.py --no-agent --deliver telegram
hermes cron create 'every 9h' {shlex.quote(PROMPT)} --name 'The news' --deliver telegram
"""


@pytest.fixture
def desk(lab):
    lab.use_example("news-desk")
    return lab


def test_the_scheduler_delivers_an_edition_with_only_the_declared_tools_and_within_its_caps(desk):
    job = desk.settings["hermes_cron"]["edition"]
    job["caps"]["web_search"] = 2
    checker = call("web_search", query="by the checker") + call("web_search", query="one too many")
    job["prompt"] += call("web_search", query="by the desk") + call("delegate_task", goal=checker)
    job["prompt"] += call("web_extract", urls=[f"https://news.example/{number}" for number in range(21)])
    desk.settings["hermes_secrets"]["LAB_TOKEN"] = token = "lab-Secret-5120"
    desk.settings["hermes_files"] = {"lab/token": {"content": "${LAB_TOKEN}"}}
    said = desk.converge("--diff")
    assert (said.warnings, token in said.text) == ([], False)
    assert desk.as_agent("stat -c %U:%a lab lab/token; cat lab/token").split() == ["hermes:700", "hermes:600", token]
    sent = desk.tell("", user=555)
    desk.make_due("edition")
    assert "this run has used 0 of 20 web_extract calls" in desk.reply(sent)["text"]
    assert desk.control("search/asked", 18120) == ["by the desk", "by the checker"]
    [first, *_] = [each for each in desk.control("model/calls") if "Prepare an edition" in each["heard"]]
    assert "never the draft" in first["heard"]
    assert set(first["tools"]) == {
        "web_search",
        "web_extract",
        "todo",
        "delegate_task",
        "skills_list",
        "skill_view",
        "skill_manage",
    }
    for tool in ("terminal", "execute_code", "browser_vision"):
        assert "does not exist" in desk.ask(call(tool))
    assert "Version 2 is out" in desk.ask(call("web_search", query="in chat there is no cap"))


def test_its_limits_are_audited(desk):
    desk.as_agent(f"cp {HOME}/SOUL.md soul; printf %1501s > {HOME}/SOUL.md; umask 77; echo GHOST_KEY=a > {HOME}/.env")
    assert {"secrets.forbidden", "soul.size"} <= {each.partition(":")[0] for each in desk.audit()}
    desk.as_agent(f"mv soul {HOME}/SOUL.md; rm {HOME}/.env")


def test_prune_takes_what_was_added_out_of_the_running_gateway_and_keeps_a_copy(desk):
    drop_in = "/etc/systemd/system/hermes-gateway.service.d/weak.conf"
    server = "mcp_servers: {own: {command: python3, args: [/opt/tests/mcp_server.py]}}"
    hook = f"{HOME}/hooks/own"
    del desk.settings["lxc"]  # or the commands would ask a cluster
    desk.as_agent(f"umask 77; echo OWN_WORD=hunter2 >> {HOME}/.env; echo '{server}' >> {HOME}/config.yaml")
    desk.as_agent(f"mkdir {hook}; echo 'def handle(*_): pass' > {hook}/handler.py")
    desk.sh(f"mkdir -p $(dirname {drop_in}); printf '[Service]\\nProtectSystem=no\\n' > {drop_in}")
    desk.sh("systemctl daemon-reload; systemctl restart hermes-gateway")
    server_runs = "pgrep -u hermes -f 'mcp_serve[r].py'"
    eventually(lambda: desk.succeeds(server_runs))
    shown = desk.hermes_host("diff", "--prune", "--exit-code")
    assert (shown.returncode, "prune the MCP server own" in shown.stdout) == (1, True), shown.output
    done = desk.hermes_host("up", "--prune", "--yes")
    assert (done.returncode, "hunter2" in shown.output + done.output) == (0, False), done.output
    assert (desk.succeeds(server_runs), desk.unit("ProtectSystem")) == (False, "strict")
    assert [each for each in desk.audit() if each.startswith("undeclared.")] == []
    again = desk.hermes_host("diff", "--prune", "--exit-code")
    assert again.returncode == 0, again.output
    copy = desk.sh("ls /var/lib/hermes-host/pruned/*.tar | tail -1")
    assert not desk.succeeds(f"runuser -u hermes -- cat {copy}")
    assert "OWN_WORD=hunter2" in desk.sh(f"tar -xOf {copy} home/hermes/.hermes/.env")
    desk.sh(f"runuser -u hermes -- tar -xC / home/hermes/.hermes/hooks/own < {copy}")
    desk.as_agent(f"rm {hook}/handler.py; rmdir {hook}")


def test_an_export_and_one_converge_declare_what_was_added_with_hermes_own_means(desk):
    del desk.settings["lxc"], desk.settings["hermes_budget"]  # which refuses a job without caps
    secrets = desk.settings["hermes_secrets"]
    values = {f"vault_{name.lower()}": value for name, value in secrets.items()} | ADDED
    desk.settings["hermes_secrets"] = {name: f"{{{{ vault_{name.lower()} }}}}" for name in secrets}
    inventory = desk.write_inventory()
    (vault := inventory.with_name("group_vars") / "hermes_hosts.yaml").parent.mkdir()
    vault.write_text(yaml.safe_dump({name: values[name] for name in values if name not in ADDED}))

    def run(*words):
        return tools.run("hermes-host", *words, "-i", inventory)

    desk.as_agent(ADDING)
    desk.sh("switch-model set other --provider custom")
    ids, state = {job["id"] for job in desk.jobs().values()}, f"cat {HOME}/config.yaml {HOME}/.env /etc/hermes/.env"
    before = inventory.read_text(), desk.sh(state)
    printed, as_json = run("export", "hermes"), run("export", "hermes", "--json")
    assert (inventory.read_text(), desk.sh(state), json.loads(as_json)["yaml"].strip()) == (*before, printed.strip())
    assert [value for value in values.values() if value in as_json] == []
    assert (set(re.findall(r"(?m)^# +(vault_\w+):", printed)), "Left out" in printed) == (set(ADDED), False), printed

    paste(inventory, printed)
    vault.write_text(yaml.safe_dump(values))
    run("up", "--yes")
    run("diff", "--prune", "--exit-code")
    assert "undeclared." not in desk.sh("hermesctl audit")
    jobs = desk.jobs()
    assert ({job["id"] for job in jobs.values()}, jobs["The-news"]["prompt"]) == (ids, PROMPT)
    assert (desk.sh(f"cat {HOME}/.env"), desk.config()["model"]["default"]) == ("", "other")


def test_with_the_sandbox_code_runs_in_a_real_container_despite_a_stale_variable(desk):
    declared = desk.settings["hermes_tools"]
    desk.settings["hermes_tools"] = declared | {"packages": ["docker.io", "docker-cli"]}  # to make the image with
    desk.converge(tags="toolchain")
    desk.settings["hermes_sandbox"] = "docker"
    desk.settings["hermes_config"]["terminal"] = {"docker_image": IMAGE}
    assert ("Docker cannot run" in desk.playbook(tags="toolchain").text, "docker" in desk.sh("id hermes")) == (
        True,
        False,
    )
    programs = (
        "$(cd /usr/bin; for name in bash sh sleep true cat env mkdir mv rm pwd grep mktemp; do echo $PWD/$name; done)"
    )
    pack = 'tar --hard-dereference -chf - "$@" $(ldd "$@" | grep -o "/lib[^ :]*" | sort -u) /bin/sh'
    desk.sh(f"set -- {programs}; {pack} | docker import - {IMAGE}")
    desk.converge()
    desk.as_agent(f"umask 77; echo TERMINAL_ENV=local > {HOME}/.env")
    desk.sh("systemctl restart hermes-gateway")
    assert "/.dockerenv" in desk.ask(call("terminal", command="echo /.docker*"))
    del desk.settings["hermes_sandbox"]
    desk.settings["hermes_tools"] = declared
    desk.converge(tags="toolchain")
    assert "docker" not in desk.sh("id hermes; command -v docker || true")
