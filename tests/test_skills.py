"""Where skills load from, and what Hermes' curator does with them: on each release, hosted and installed by hand."""

import json
import os
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from hermesctl import audit
from hermesctl.audit import curator, prompt, unread_files
from hermesctl.audit.effective.skills import FACET
from hermesctl.base import files
from hermesctl.contract import layout
from hermesctl.services.git import sync
from support import findings, running, tools
from support.findings import expect
from support.home import CONFIG
from support.releases import on_one_release
from support.running import unit  # noqa: F401
from support.watched import watched

DECLARED = {"description": "For a test.", "text": "As declared."}
PARTS = ("prompt", "curator", FACET.part, "files", "declared", FACET.baseline_part)
CURATE = "from agent.curator import apply_automatic_transitions as run; run()"


def skill(name, text="Text."):
    return f"---\nname: {name}\ndescription: For a test.\n---\n{text}\n"


def used(days_ago, **fields):
    at = (datetime.now(UTC) - timedelta(days=days_ago)).isoformat()
    return {"created_by": "agent", "use_count": 1, "state": "active", "created_at": at, "last_used_at": at} | fields


def job(name, **fields):
    return {"id": name, "name": name, "prompt": "", "schedule": {"kind": "cron", "expr": "0 7 * * *"}} | fields


class Host:
    """A recorded machine with the real Hermes."""

    def __init__(self, machine, venv):
        self.machine, self.venv, self.skills = machine, venv, layout.HERMES_HOME / "skills"
        machine.real.append(str(venv / "bin/python"))
        running.use_release(interpreter=str(venv / "bin/python"))
        self.env = {"HOME": layout.HOME, "HERMES_HOME": layout.HERMES_HOME, "PATH": f"{venv}/bin:{os.environ['PATH']}"}

    def declare(self, *names, **changes):
        task = running.configuration(skills=dict.fromkeys(names, DECLARED), **changes)
        return self.machine.converge(task, secrets=running.SECRETS)

    def audit(self):
        found = audit.run(
            self.machine.agent,
            checks=[FACET, prompt.prompt, curator.needed_skills, unread_files.unread_files],
            parts=PARTS,
        )
        findings.note(each.id for each in found)
        return found

    def type_in(self, fix):
        tools.run("bash", "-ec", fix.partition("run: ")[2], env=self.env)


@pytest.fixture
def host(machine, hermes_venv, loopback_only):
    return Host(machine, hermes_venv)


def test_whatever_hides_a_declared_skill_fails_with_what_to_type(host):
    names = ("plain", "twin", "renamed", "bundled", "off", "quiet", "meant", "choosy")
    host.declare(*names, config={"skills": {"disabled": ["meant"], "platform_disabled": {"slack": ["choosy"]}}})
    files.write(host.skills / "own/SKILL.md", skill("own"))
    headings = {"mac": "platforms: [macos]", "chat": "platforms: [telegram]"}
    headings |= {name: f"metadata: {{hermes: {{requires_toolsets: [{name}]}}}}" for name in ("web", "webb")}
    for name, line in headings.items():
        files.write(host.skills / name / "SKILL.md", skill(f"{name}\n{line}"))
    files.write(host.skills / "lab/twin/SKILL.md", skill("twin"))
    files.write(host.skills / "other/SKILL.md", skill("renamed"))
    files.write(layout.HERMES_HOME / "skill-bundles/bundled.yaml", "skills: [own]")
    config = yaml.safe_load((path := host.machine.agent.config_file).read_text())
    config["skills"]["disabled"].append("off")
    config["skills"]["platform_disabled"]["telegram"] = ["quiet"]
    path.write_text(yaml.safe_dump(config))
    everything = host.audit()
    hidden = [each.message.removeprefix(f"{host.skills}/") for each in everything if each.id == "skill.hidden"]
    assert hidden == [
        "chat/SKILL.md is never listed: its platforms must be of macos, linux, windows.",
        "webb/SKILL.md is never listed: it requires webb, which is no toolset.",
    ]
    found = {each.about: each for each in everything if each.id not in ("skill.unloadable", "skill.hidden")}
    assert set(found) == {"twin", "renamed", "bundled", "off", "quiet", "meant"}
    expect(
        list(map(str, found.values())),
        f"fail effect.skill: The skill twin. In effect: .*skills/lab/twin.* Declared: {layout.SKILLS}/twin",
        "fail effect.skill: The skill renamed. In effect: .*skills/other",
        "fail effect.skill: The skill bundled. .*the bundle .*bundled.yaml takes its place",
        "fail effect.skill: The skill off. In effect: none, as skills.disabled names it",
        "fail effect.skill: The skill quiet. .*turned off on telegram",
        "warn effect.skill: The skill meant",
    )
    for name in ("twin", "renamed", "bundled"):
        host.type_in(found[name].fix)
    assert {each.about for each in host.audit() if each.id == "effect.skill"} == {"off", "quiet", "meant"}


@on_one_release
def test_a_declared_skill_wins_and_its_namesake_is_kept_and_comes_back(host):
    own = {"homelab/SKILL.md": skill("homelab", "Edited."), "drinks/tea/SKILL.md": skill("brew"), "a/SKILL.md": ""}
    for name, text in own.items():
        files.write(host.skills / name, text)
    said = "\n".join(host.declare("homelab", "brew").noted)
    assert f"The declared skill homelab replaces {host.skills}/homelab, which is kept in" in said
    assert [path.parent.name for path in host.skills.rglob("SKILL.md")] == ["a"]
    assert (host.audit(), host.declare("homelab", "brew").said) == ([], [])
    files.write(host.skills / "brew/SKILL.md", skill("brew", "A later one."))
    host.declare()
    assert (host.skills / "homelab/SKILL.md").read_text() == own["homelab/SKILL.md"]
    kept = [path.read_text() for path in layout.HERMES_HOME.glob("replaced-skills/**/SKILL.md")]
    assert kept == [own["drinks/tea/SKILL.md"]]


def test_a_declared_skill_wins_over_the_starter_and_over_one_that_comes_with_hermes(host, tmp_path):
    def seed():
        code = "from tools.skills_sync import sync_skills; sync_skills()"  # as at each start of the gateway
        tools.run(host.venv / "bin/python", "-c", code, env=host.env | {"HERMES_BUNDLED_SKILLS": tmp_path / "shipped"})
        return sorted(path.parent.name for path in host.skills.glob("**/SKILL.md"))

    files.write(tmp_path / "shipped/drinks/tea/SKILL.md", skill("tea"))
    tools.run("git", "init", "-q", "--bare", "--initial-branch=main", remote := tmp_path / "remote.git")
    brain = running.task_of("brain", "brain", brain=str(remote))
    host.machine.apply(replace(brain, path=str(clone := tmp_path / "clone")), secrets=running.SECRETS)
    assert seed() == ["homelab", "tea"]
    host.declare("homelab", "tea")
    sync.run(host.machine.agent, clone)
    assert (seed(), host.audit()) == ([], [])
    host.declare()
    assert seed() == ["homelab", "tea"]


def test_a_skill_that_a_declared_job_needs_is_pinned_or_else_can_be_restored(host):
    for name in ("mail", "idle", "post"):
        files.write(host.skills / f"office/{name}/SKILL.md", skill(name))
    files.write_json(host.skills / ".usage.json", {name: used(200) for name in ("mail", "idle", "post", "deleted")})

    def declare(*names):
        script = "#!/bin/sh -e\n" + "".join(f"cat ~/.hermes/skills/office/{name}/SKILL.md\n" for name in names)
        cron = {"report": {"schedule": "0 7 * * *", "script": script}}
        return host.machine.converge(running.task_of("cron_jobs", "cron", cron=cron)).said

    host.declare()
    assert "pin the skills that declared jobs need: mail" in declare("mail", "deleted")
    assert declare("mail", "deleted") == []
    tools.run(host.venv / "bin/python", "-c", CURATE, env=host.env)
    assert sorted(path.name for path in host.skills.glob(".archive/*")) == ["idle", "post"]
    declare("mail", "post")
    [found] = host.audit()
    assert str(found).startswith("fail skill.archived: Hermes' curator has archived the skill post, which the cron job")
    host.type_in(found.fix)
    tools.run(host.venv / "bin/python", "-c", CURATE, env=host.env)
    assert (host.skills / "office/post/SKILL.md").exists()


def test_each_skill_that_will_go_while_it_is_needed_is_named_with_its_day(home):
    needed = ("script", "helper", "prompt", "hook", "quick", "server", "soul", "other", "later")
    spared = {"word": used(200), "listed": used(200), "pinned": used(200, pinned=True), "busy": used(1)}
    spared["owners"] = used(200, created_by=None)
    records = dict.fromkeys(needed, used(200)) | spared | {"later": used(10)}
    for name in records:
        home.write(f"skills/{name}/SKILL.md", skill(name))
    home.write("skills/owners/SKILL.md", skill("owners", 'First call skill_view("other").'))
    home.write("skills/.usage.json", records)
    home.write("skills/.curator_state", {"last_run_at": (datetime.now(UTC) - timedelta(days=4)).isoformat()})
    home.write("SOUL.md", "Load the soul skill, the busy skill, the pinned skill and the owners skill. Keep your word.")
    home.write("scripts/a.sh", 'bash "$HERMES_HOME/skills/script/run.sh" skills/later; python "$(dirname $0)/b.py"')
    home.write("scripts/b.py", 'run(home / "skills" / "helper" / "run.py")')
    jobs = [job("a", script="a.sh", no_agent=True), job("b", prompt="Use `prompt`.", skills=["listed"])]
    home.write("cron/jobs.json", {"jobs": jobs})
    config = {
        "curator": {"stale_after_days": 14, "archive_after_days": 30},
        "hooks": {"pre_tool_call": [{"command": "~/.hermes/skills/hook/scripts/guard.sh"}]},
        "quick_commands": {"q": {"type": "alias", "target": "/quick"}},
        "mcp_servers": {"lab": {"command": "python", "args": ["skills/server/main.py"]}},
    }
    home.write("config.yaml", CONFIG + yaml.safe_dump(config))
    found = [each for each in home.audit()[1] if each.startswith("skill.")]
    first, later = ((datetime.now() + timedelta(days=days)).date() for days in (3, 24))
    users = {"script": "the cron job a", "helper": "the cron job a", "prompt": "the cron job b", "soul": "SOUL.md"}
    users |= {"hook": "the hook on pre_tool_call", "quick": "the quick command q", "server": "the MCP server lab"}
    expect(
        found,
        *(f"skill.expiring: From {first}, .* the skill {name}, which {user} needs" for name, user in users.items()),
        "skill.expiring: .* the skill other, which the skill owners needs",
        f"skill.expiring: From {later}, .* the skill later,",
    )
    assert len(found) == len(needed)
    assert json.loads((home.path / "skills/.usage.json").read_text()) == records


@on_one_release
def test_a_paused_curator_archives_nothing(home):
    home.write("skills/mail/SKILL.md", skill("mail"))
    home.write("skills/.usage.json", {"mail": used(200)})
    home.write("skills/.curator_state", {"paused": True})
    home.write("SOUL.md", "Load the mail skill.")
    assert "skill.expiring" not in str(home.audit())


def test_the_owner_is_told_once_of_each_archived_skill(machine, unit, monkeypatch):  # noqa: F811
    with watched(machine, unit, monkeypatch) as monitor:
        for name in ("mail", "post"):
            files.write(layout.HERMES_HOME / f"skills/.archive/{name}/SKILL.md", skill(name))
            told = monitor.minutes(3)
            assert told.count("curator.archived") == 1
            assert f"unused: {name}.\nTo get one back, run as the agent: hermes curator restore NAME" in told
