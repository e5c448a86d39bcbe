"""The skills and the soul that come with Hermes, beside a brain: with each release's own seeding, and real git."""

import os
import pwd
from dataclasses import replace

import pytest

from hermesctl import bridge
from hermesctl.base import files
from hermesctl.base.run import Run
from hermesctl.contract import layout
from hermesctl.hermes.agent import Agent
from hermesctl.resources import brain
from hermesctl.services.git import sync
from support import places, roles, tools
from support.declare import desired
from support.running import use_release

GIT = ("git", "-c", "user.name=T", "-c", "user.email=t@example")


def skill(name, text="As it came."):
    return f"---\nname: {name}\ndescription: A skill.\n---\n{text}\n"


class Host:
    def __init__(self, folder, venv):
        self.remote, self.owner, self.shipped = folder / "remote.git", folder / "owner", folder / "shipped"
        self.agent = Agent(pwd.getpwuid(os.geteuid()), folder / "home", folder / "managed", venv / "bin/hermes")
        self.skills, self.clone = self.agent.home / "skills", folder / "clone"
        self.agent.home.mkdir()
        for name in ("tea", "coffee", "cocoa", "juice"):
            files.write(self.shipped / "drinks" / name / "SKILL.md", skill(name))
            files.write(self.shipped / "drinks" / name / "scripts/é.py", "")
        for category in ("drinks", "empty"):
            files.write(self.shipped / category / "DESCRIPTION.md", "A category.")
        tools.run("git", "init", "-q", "--bare", "--initial-branch=main", self.remote)

    def converge(self):
        task = roles.tasks_of(desired(brain=str(self.remote)), "brain")["brain"]
        brain.apply(replace(task, path=str(self.clone)), run := Run())
        return run

    def push(self, name, text):
        tools.run("rm", "-rf", self.owner)
        tools.run("git", "clone", "-q", self.remote, self.owner)
        files.write(self.owner / name, text)
        for line in ("checkout -qB main", "add -A", "commit -qm Edit", "push -q origin main"):
            tools.run(*GIT, *line.split(), cwd=self.owner)

    def synced(self):
        sync.run(self.agent, self.clone)
        return tools.run("git", "-C", self.remote, "ls-tree", "-rz", "--name-only", "main").split("\0")[:-1]

    def loadable(self):
        return sorted(str(path.parent.relative_to(self.skills)) for path in self.skills.rglob("SKILL.md"))


@pytest.fixture
def host(tmp_path, monkeypatch, hermes_venv, loopback_only):
    host = Host(tmp_path, hermes_venv)
    places.move(monkeypatch, layout.STATE, tmp_path / "state")
    monkeypatch.setattr("hermesctl.hermes.agent.hosted", lambda: host.agent)
    monkeypatch.setenv("HERMES_BUNDLED_SKILLS", str(host.shipped))
    use_release()
    return host


def test_they_stay_out_of_git_until_they_are_edited_and_the_default_soul_gives_way(host):
    bridge.call(host.agent, "settings", {"migrate": True})  # as the installer does, before the brain is there
    assert "Hermes" in (host.agent.home / "SOUL.md").read_text()
    host.converge()
    assert (host.agent.home / "SOUL.md").read_text() == (roles.FOLDER / "brain/files/starter/SOUL.md").read_text()
    assert host.loadable() == ["drinks/cocoa", "drinks/coffee", "drinks/juice", "drinks/tea", "homelab"]
    files.write(host.skills / "drinks/coffee/scripts/__pycache__/a.pyc", "")
    files.write(host.skills / "drinks/tea/SKILL.md", skill("tea", "Better."))
    files.write(host.skills / "food/DESCRIPTION.md", "The agent's own.")
    files.write(host.skills / "own/DESCRIPTION.md", "A category of the agent's, with no skill yet.")
    files.write(host.skills / "empty/DESCRIPTION.md", "Edited.")
    files.write(host.skills / "food/toast/SKILL.md", skill("toast"))
    assert [name for name in host.synced() if name.startswith("skills/")] == [
        *("skills/drinks/tea/SKILL.md", "skills/drinks/tea/scripts/é.py", "skills/empty/DESCRIPTION.md"),
        *("skills/food/DESCRIPTION.md", "skills/food/toast/SKILL.md", "skills/homelab/SKILL.md"),
        "skills/own/DESCRIPTION.md",
    ]
    tools.run("rm", "-r", host.shipped / "drinks/juice")  # a later release no longer has it
    bridge.call(host.agent, "seed", {})
    assert "juice" not in str(host.synced())


def test_the_owners_skill_wins_over_one_in_its_place_or_of_its_name(host):
    host.push("skills/drinks/tea/SKILL.md", skill("tea", "The owner's."))
    host.push("skills/coffee/SKILL.md", skill("coffee", "The owner's."))
    assert host.converge().notes == []
    host.push("skills/drinks/cocoa/SKILL.md", skill("cocoa", "The owner's."))
    host.push("skills/drinks/DESCRIPTION.md", "The owner's.")
    host.push("skills/mine/SKILL.md", skill("juice", "The owner's."))
    assert len(host.synced()) == 5 + 1  # and an empty SOUL.md
    bridge.call(host.agent, "seed", {})
    assert host.loadable() == ["coffee", "drinks/cocoa", "drinks/tea", "mine"]
    assert all("The owner's." in path.read_text() for path in host.skills.rglob("SKILL.md"))


@pytest.mark.parametrize(("marker", "count"), [("", 5), ("Written by `hermes skills opt-out`.", 1)])
def test_the_marker_of_an_earlier_converge_goes_and_an_opt_out_stays(host, marker, count):
    layout.RELEASE_RECORD.rename(aside := layout.STATE / "aside")  # so that nothing is seeded
    host.converge()
    aside.rename(layout.RELEASE_RECORD)
    files.write(host.agent.home / ".no-bundled-skills", marker)
    host.converge()
    assert (len(host.loadable()), host.converge().changes) == (count, [])
