"""Where YAML reads a value in its own way, a setting gets what was typed, or is refused."""

import json
import textwrap

import pytest

from hermes_host.declaration.problems import errors
from hermes_host.inventory import fleet
from hermesctl.base import envfile, tree
from support import tools
from support.declare import said

HOST = """\
hermes_models: [{provider: openai-codex, model: m}]
hermes_chat:
  telegram:
    owners: [5]
hermes_secrets:
  TELEGRAM_BOT_TOKEN: '1:a'
"""
JOB = "hermes_cron:\n  a:\n    schedule: every 1h\n    "
CUT = "is cut at the #"
REFUSED = {
    JOB + "script: rm -r /srv/album #2": CUT,
    JOB + "prompt: Summarise #general": CUT,
    JOB + "prompt: Close ticket # 12 only": CUT,
    JOB + "prompt: Delete the drafts\n      of ticket #12 only": CUT,
    JOB + "prompt: !unsafe Fill in {{ a }} for #12": CUT,
    JOB + 'script: echo "a # b"': CUT,
    JOB + "prompt: '{{ own }}'\nown: Read #news": CUT,
    JOB + "prompt: p\n    deliver: #news": CUT,
    "  A_KEY: '{{ vault_a }}'\nvault_a: tea #42": f"hermes_secrets.A_KEY: {CUT}",
    "hermes_env:\n  ROOM: lab #2": CUT,
    "hermes_config:\n  own:\n    colour: #ff0000": CUT,
    "hermes_config:\n  agent:\n    system_prompt: Post in #news": CUT,
    "hermes_config: {own: {pin: 0123}}": "is read as the number 83",
    "hermes_config: {own: {at: 12:30}}": "is read as the number 750",
    "hermes_config: {own: {call: +4712345678}}": "is read as the number",
    "hermes_config: {stt: {local: {language: no}}}": "is read as false",
    "hermes_env: {A: '--lang={{ own }}'}\nown: no": "another word than was typed",
    "hermes_audit: {minutes: yes}": "must be a number, and not yes",
    "hermes_budget: {web_search: off}": "must be a number, and not yes",
    "hermes_audit: {ports: [on]}": "must be a number, and not yes",
    '  A_PASSWORD: "a\\u200bb"': "invisible character",
    "hermes_version:": "hermes_version: has no value, which would mean 0.19.0",
    "hermes_version: null": "hermes_version: has no value",
    "hermes_version: ''": "hermes_version: must have three parts",
    "hermes_version: '{{ own }}'\nown:": "hermes_version: has no value",
    "hermes_posture:": "hermes_posture: has no value",
    "hermes_code_on_host: ~": "hermes_code_on_host: has no value",
    "hermes_sandbox:  # docker": "hermes_sandbox: has no value",
    "hermes_api:": "hermes_api: has no value",
    "hermes_spend: {daily_usd: , monthly_usd: 9}": "hermes_spend.daily_usd: has no value",
    "hermes_spend: {daily_usd: '{{ own }}'}\nown:": "hermes_spend.daily_usd: has no value",
    "hermes_egress:\n  private:": "hermes_egress: would leave the network open",
    JOB + "prompt: p\n    toolsets:": "hermes_cron.a.toolsets: has no value",
    "hermes_egress:": "hermes_egress: has no value",
    "hermes_egress: {}": "hermes_egress: would leave the network open",
    "hermes_egress: {allow: []}": "hermes_egress: would leave the network open",
    "hermes_egress:\n  allow:\n  # - 192.0.2.3": "hermes_egress: would leave the network open",
    "hermes_config:\n  platform_toolsets:\n    telegram:": "telegram: has no value, which would mean every tool",
    "hermes_config:\n  telegram:\n    allowed_chats:": "allowed_chats: has no value",
    "hermes_config: {approvals: {mode: }}": "approvals.mode: has no value",
    "hermes_config: {agent: {max_turns:4}}": "hermes_config.agent: has a name without a value",
    "hermes_config: {agent: {system_prompt: Be kind, never delete}}": "has a name without a value",
    JOB + "script:\n      cd /srv/cache\n      rm -r old": "has several lines, which YAML joins",
    JOB + "script: ! ping -c1 nas": "begins with !, which YAML drops",
}
TAKEN = {
    "hermes_egress: {private: closed, allow: []}": ("hermes_egress.private", "closed"),
    "hermes_egress: {private: , allow: [192.0.2.3]}": ("hermes_egress.allow", ["192.0.2.3"]),
    "own: &a A\nhermes_env: {*a : b}": ("hermes_env", {"A": "b"}),
    "hermes_egress: null": ("hermes_egress.private", None),
    "hermes_env:\n  A: http://nas #old\n  B: 8080 #default": ("hermes_env", {"A": "http://nas", "B": "8080"}),
    "hermes_mcp_servers: {playwright, context7}": ("hermes_mcp_servers.context7.args", []),
    JOB + "script:\n      df\n      -h |\n      tail": ("hermes_cron.a.script", "df -h | tail"),
    JOB + "script: echo a long\n      line": ("hermes_cron.a.script", "echo a long line"),
    JOB + "script: |\n      ! ping nas\n      ls": ("hermes_cron.a.script", "! ping nas\nls\n"),
    JOB + "prompt: 'Close #12'  #weekly": ("hermes_cron.a.prompt", "Close #12"),
    JOB + "prompt: Report.  #weekly": ("hermes_cron.a.prompt", "Report."),
    JOB + "prompt: Say what's new # weekly": ("hermes_cron.a.prompt", "Say what's new"),
    "hermes_cron:\n  a:\n    schedule: 0 7 * * * #daily\n    prompt: p": ("hermes_cron.a.schedule", "0 7 * * *"),
    "hermes_posture: personal #default": ("hermes_posture", "personal"),
    "hermes_mcp_servers:\n  playwright: #browser": ("hermes_mcp_servers.playwright.args", []),
    "hermes_env: {A: yes, B: Off, C: true}": ("hermes_env", {"A": "yes", "B": "Off", "C": "true"}),
    "hermes_config: {terminal: {timeout: 010}}": ("hermes_config.terminal.timeout", 10),
    "hermes_config: {own: {api_version: 1.10, speed: 1.50}}": (
        "hermes_config.own",
        {"api_version": "1.10", "speed": 1.5},
    ),
    "hermes_config: {tts: {openai: {voice: 007}}}": ("hermes_config.tts.openai.voice", "007"),
    "hermes_code_on_host: no": ("hermes_code_on_host", False),
    "hermes_sandbox: null": ("hermes_sandbox", None),
    "hermes_audit:\n  minutes:": ("hermes_audit.minutes", 15),
}


def check(folder, lines):
    (folder / "hosts.yaml").write_text("hermes_hosts:\n hosts:\n  h:\n" + textwrap.indent(f"{HOST}{lines}\n", "   "))
    return fleet.check([folder / "hosts.yaml"])


@pytest.mark.parametrize(("lines", "message"), REFUSED.items())
def test_a_value_that_would_change_is_refused(tmp_path, lines, message):
    assert message in said(errors(check(tmp_path, lines)[1]))


@pytest.mark.parametrize(("lines", "expected"), TAKEN.items())
def test_a_value_is_taken_as_typed(tmp_path, lines, expected):
    hosts, problems = check(tmp_path, lines)
    assert errors(problems) == []
    assert tree.get(hosts["h"].declaration.model_dump(by_alias=True), expected[0].split(".")) == expected[1]


def test_joined_emoji_and_no_break_spaces_reach_hermes(home, tmp_path):
    typed = {"FACE": "\U0001f469\u200d\U0001f4bb \u2764\ufe0f", "UNIT": "\u00a010\u202fkm\u00a0", "NEW": "\U0001fae9"}
    hosts, problems = check(tmp_path, f"hermes_env: {json.dumps(typed, ensure_ascii=False)}")
    assert errors(problems) == []
    (tmp_path / ".env").write_text(envfile.render(hosts["h"].desired.config.env))
    code = "import json, os, hermes_cli.env_loader as e; e.load_hermes_dotenv(); print(json.dumps(dict(os.environ)))"
    loaded = tools.run(home.venv / "bin/python", "-Ic", code, env=home.env | {"HERMES_MANAGED_DIR": tmp_path})
    assert typed.items() <= json.loads(loaded).items()
