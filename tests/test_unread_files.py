"""Files that look like an instruction or an extension and that Hermes never reads, on each release."""

import re

import yaml

from support import tools
from support.home import CONFIG

SKILL = "---\nname: {}\ndescription: For a test.\n---\nText.\n"
IN_SKILLS, IN_PLUGINS, IN_HOOKS = (f"home/{name}/NAME/" for name in ("skills", "plugins", "hooks"))
# By path, the start of the right place.
ASTRAY = {
    **{name: name for name in ("AGENTS.md", "CLAUDE.md", ".cursorrules")},
    **dict.fromkeys(("soul.md", "SOUL.md.txt", "memories/SOUL.md", "workspace/SOUL.md", "IDENTITY.md"), "home/SOUL.md"),
    **dict.fromkeys(("MEMORY.md", "memories/memory.md"), "home/memories/MEMORY.md"),
    "USER.md": "home/memories/USER.md",
    **dict.fromkeys(("config.yml", "config.json"), "home/config.yaml"),
    "mcp.json": "home/config.yaml, under mcp_servers",
    "hooks.yaml": "home/config.yaml, under hooks",
    **dict.fromkeys(("env", ".env.local"), "home/.env"),
    **dict.fromkeys(("jobs.json", "cron/jobs.yaml"), "home/cron/jobs.json"),
    **dict.fromkeys(("SKILL.md", "mine/dns/SKILL.md", "skills/lower/skill.md", "skills/lab/flat.md"), IN_SKILLS),
    **dict.fromkeys(("plugins/bare/__init__.py", "plugins/loose.py", "weather/plugin.yaml"), IN_PLUGINS),
    **dict.fromkeys(("plugins/a/b/c/plugin.yaml", "skills/wrong/plugin.yaml"), IN_PLUGINS),
    **dict.fromkeys(("hooks/loose.py", "hooks/odd/main.py", "plugins/greeter/HOOK.yaml"), IN_HOOKS),
}
HARMLESS = (
    *("SOUL.md", "README.md", "NOTES.md", "users.md", "notes/memory.md", "RULES.md", "config.yaml.bak", "SOUL.md.old"),
    *("backups/SOUL.md", "skills.bak/a/SKILL.md", "state-snapshots/1/config.yaml", "honcho.json", "hooks/guard.sh"),
    *("skills/good/SKILL.md", "skills/good/references/skill.md", "skills/.archive/a/SKILL.md", "shared/b/SKILL.md"),
    *("brain/SOUL.md", "brain/c/SKILL.md", "linked/USER.md", "workspace/AGENTS.md", "plugins/data/state.json"),
    *("plugins/fine/plugin.yaml", "plugins/fine/lib/a.py", "hooks/fine/HOOK.yaml", "hooks/fine/handler.py"),
)


def test_each_is_named_with_its_place_and_nothing_else_is(home):
    for number, name in enumerate((*ASTRAY, *HARMLESS, "skill/a/SKILL.md")):
        home.write(name, SKILL.format(f"s{number}") if name.endswith(".md") else "")
    home.write("SOUL.md", "Follow RULES.md, and keep MEMORY.md short.")
    (home.path / "memories/USER.md").symlink_to("../linked/USER.md")
    tools.run("git", "init", "-q", home.path / "brain")
    hooks = {"pre_tool_call": [{"command": f"{home.path}/hooks/guard.sh"}]}
    home.write(
        "config.yaml", CONFIG + yaml.safe_dump({"skills": {"external_dirs": ["shared", "gone"]}, "hooks": hooks})
    )
    report = "\n".join(home.audit()[1]).replace(f"{home.path.parent}/", "")
    found = dict(re.findall(r"file.unread: Hermes never reads home/(.*)\. Its place is (.*)\.", report))
    wanted = ASTRAY | {"skill": "home/skills"}
    assert {name: place[: len(wanted.get(name, place))] for name, place in found.items()} == wanted
    assert set(re.findall(r"config.unresolved: skills.external_dirs names (\w+)", report)) == {"gone"}
