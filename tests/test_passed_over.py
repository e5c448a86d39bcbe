"""Valid input that Hermes passes over without a word."""

import yaml

from hermes_host.declaration import pins
from support import tools
from support.findings import expect, note


def said(home):
    output = tools.attempt("scripts/hermesctl", "audit", env=home.env).stdout.replace("\n     Fix:", "")
    found = [each.partition(" ")[2] for each in output.splitlines() if each.startswith(("warn", "fail"))]
    note(each.partition(":")[0] for each in found)
    return [each for each in found if not each.startswith("gateway.absent")]


def test_each_is_named_once_with_a_fix_that_loses_nothing(home, release):
    config = {
        "agent": {"system_prompt": "Be kind."},
        "display": {"personality": "pirate"},
        "quick_commands": {name: {"type": "exec", "command": "uptime"} for name in ("status", "uptime")},
        "plugins": {"disabled": ["off"]},
        "skills": {"disabled": ["lab/Mail_Box", "removed"]},
        "terminal": {"backend": "local"},
        "context": {"engine": "lossless"},
    }
    home.write("config.yaml", yaml.safe_dump(home.config() | config))
    home.write("config.yml", "{}")
    home.write("skills/lab/mail-box/SKILL.md", "---\nname: mail-box\ndescription: A skill.\n---\nRead it.\n")
    variables = "MY_PORT=1\nMY_PORT=2\nMY_ID=\nMY_ID=3\nMY_ID=3\nTERMINAL_ENV=ssh\n"
    is_old = release == pins.PYPI_RELEASE  # there a personality is not a setting of its own
    variables += "HERMES_EPHEMERAL_SYSTEM_PROMPT=1\n" if is_old else ""
    home.write(".env", (home.path / ".env").read_text() + variables)
    for name in ("off", "forgotten"):
        home.write(f"plugins/{name}/plugin.yaml", f"name: '{name}'")
        home.write(f"plugins/{name}/__init__.py", "def register(context): pass\n")
    for name, parameters in (("sound", "*_"), ("short", "event")):
        home.write(f"hooks/{name}/HOOK.yaml", f"name: {name}\nevents: [agent:start]\n")
        home.write(f"hooks/{name}/handler.py", f"def handle({parameters}): pass\n")
    wanted = (
        f"effect.setting: agent.system_prompt is not in effect, as {'HERMES_EPH' if is_old else 'display.personality'}",
        "effect.setting: quick_commands.status never runs",
        "effect.hook: hooks/short .* fails at each event",
        "effect.skill: The skill mail-box loads, though skills.disabled has lab/Mail_Box",
        "effect.plugin: context.engine names lossless",
        "file.unread: .*plugins/forgotten.*hermes plugins enable forgotten",
        "file.unread: .*config.yml.* Add what you need of it to what is there",
        "config.shadowed: .* gives MY_PORT two values",
    )
    found = [each for each in said(home) if not each.startswith("terminal.broken")]
    assert any("TERMINAL_ENV in .env overrides" in each for each in found) == is_old
    found = [each for each in found if not (is_old and "TERMINAL_" in each)]
    expect(found, *wanted)
    assert len(found) == len(wanted), found
