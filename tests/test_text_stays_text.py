"""From the inventory file to Hermes: what people type arrives as they typed it, or is refused."""

import json
import random

import pytest

from hermes_host.inventory import fleet
from hermesctl.base import yamlfile
from hermesctl.base.run import Run
from hermesctl.contract.desired import Cron
from hermesctl.hermes import agent
from hermesctl.resources import cron_jobs
from support import tools

PIECES = [
    *"ab \"'\\$#{}%=`:é\n\t😀",
    "${HOME}",
    "$(id)",
    "{{ x }}",
    "{% if %}",
    "%s",
    "\r",
    "\0",
    "\u2028",
    "- ",
    "off",
]
CLEAN = """\
hermes_hosts:
  hosts:
    hermes:
      hermes_posture: autonomous
      hermes_models: [{provider: openai-codex, model: m}]
      hermes_chat: {discord: {owners: ["100000000000000001"], home_channel: "100000000000000002"}}
      hermes_config: {approvals: {mode: "off"}, display: {tool_progress: "off"}}
      hermes_env: {DISCORD_COMMAND_SYNC_POLICY: "off"}
      hermes_secrets: {DISCORD_BOT_TOKEN: some-token}
      hermes_cron:
        job:
          schedule: every 1h
          script: |
            echo "café"
            date
"""
SAVED = {
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "BOM": "\ufeff" + CLEAN,
    "bare ids": CLEAN.replace('"100000000000000001"', "100000000000000001").replace(
        '"100000000000000002"', "100000000000000002"
    ),
    "bare off": CLEAN.replace('"off"', "off"),
    "blank section": CLEAN.replace("hermes_config: {", "hermes_config: {agent: , "),
    "one owner": CLEAN.replace('["100000000000000001"]', "100000000000000001"),
}


def load(tmp_path, name, text):
    path = tmp_path / f"{name}.yaml"
    path.write_bytes(text.encode())
    return fleet.check([path])


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_an_inventory_as_people_save_it(tmp_path, text):
    hosts, problems = load(tmp_path, "saved", text)
    assert problems == []
    assert hosts["hermes"].desired == load(tmp_path, "clean", CLEAN)[0]["hermes"].desired


@pytest.mark.parametrize("text", ["{{ name }}", "{% if", "${#list[@]} {# b #}", "{{ 1 + }}"])
def test_braces_in_a_prompt_are_refused_with_the_way_to_write_them(tmp_path, text):
    job = f"        other: {{schedule: every 1h, prompt: {json.dumps(text)}}}\n"
    assert "!unsafe" in " ".join(map(str, load(tmp_path, "braces", CLEAN + job)[1]))


def test_a_secret_that_a_template_would_shorten_is_refused(tmp_path):
    text = CLEAN.replace("some-token", "'{{ vault_token }}'") + "      vault_token: 'some{#-#}token'\n"
    assert "!unsafe" in load(tmp_path, "comment", text)[1][0].message


def test_names_prompts_and_skills_reach_hermes_byte_for_byte_or_are_refused(home, tmp_path, monkeypatch):
    chance, jobs, skills = random.Random(1), {}, {}
    for number in range(60):
        name = f"n{number}" + chance.choice(["", "-a", "_B", "", "", *PIECES[:8]])
        text = "".join(chance.choices(PIECES, k=chance.randint(1, 8)))
        key, quoted = json.dumps(name), f"!unsafe {json.dumps(text, ensure_ascii=False)}".replace("\u2028", "\\u2028")
        lines = f"        {key}: {{schedule: every 1h, prompt: {quoted}}}\n"
        lines += f"      hermes_skills: {{{key}: {{description: d, text: {quoted}}}}}\n"
        hosts, problems = load(tmp_path, str(number), CLEAN + lines)
        if not problems:
            jobs[name], skills[name] = hosts["hermes"].desired.cron.jobs[name], text
            assert hosts["hermes"].desired.config.skills[name].endswith(f"\n\n{text}")
    assert 20 < len(jobs) < 60
    for name, value in home.env.items():
        monkeypatch.setenv(name, str(value))
    cron_jobs.reconcile(agent.find(), Cron(jobs=jobs, scripts={}), Run())
    listing = "import json, cron; print(json.dumps({job['name']: job['prompt'] for job in cron.list_jobs()}))"
    assert json.loads(tools.run(home.venv / "bin/python", "-Ic", listing)) == skills


def test_a_config_and_an_env_saved_on_windows(home):
    clean = home.switch("show --json").stdout, home.audit()
    for name in ("config.yaml", ".env"):
        (home.path / name).write_bytes(b"\xef\xbb\xbf" + (home.path / name).read_bytes().replace(b"\n", b"\r\n"))
    assert (home.switch("show --json").stdout, home.audit()) == clean
    assert home.switch("set kimi-k3").returncode == 0
    assert yamlfile.read(home.config_file)["model"]["default"] == "kimi-k3"
    assert home.config_file.read_bytes().count(b"\n") == home.config_file.read_bytes().count(b"\r\n")
