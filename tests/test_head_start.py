"""A fresh host's installs side by side, and its tasks in one round trip."""

import json
import re
import sys
import threading
from dataclasses import replace

import pytest
import yaml

from hermes_host.commands.play import SoFar
from hermesctl.base.errors import Failure
from hermesctl.base.run import Change, Run
from hermesctl.contract import layout, tasks
from hermesctl.contract.desired import NpmPackage
from hermesctl.contract.exchange import Done, Reply
from hermesctl.hermes import applied
from hermesctl.services.releases import venv
from hermesctl.services.store import apt
from support import declare, roles, tools

FIRST = tasks.Packages(id="base", names=["git"])
TOOLS = tasks.Packages(id="tools", names=["npm", "ffmpeg"])
PRESET = tasks.Npm(id="npm", packages={"preset": NpmPackage(files={"cli.js": ""}, entry="cli.js")})
LINKS = tasks.Links(id="later", commands={"later": sys.executable})


@pytest.fixture
def installed(machine):
    have = set()
    machine.facts |= {
        "dpkg-query --show '--showformat=${db": lambda _: "".join(f"installed {name} \n" for name in have),
        "apt-get install": lambda line: have.update(line.split()[2:] if "--download-only" not in line else ()),
    }
    layout.APT_DOWNLOADS.mkdir(parents=True)
    return have


def head_start(machine, *coming):
    reply = machine.send(tasks.HeadStart(steps=[tasks.Step.of(each, "role") for each in coming]))
    assert reply.failure is None
    return [change.what for change in reply.changes], reply.done_ahead


def test_hermes_and_npm_are_built_while_apt_works(machine, installed, monkeypatch):
    release = roles.tasks_of(declare.desired(), "hermes")["release"]
    all_at_work = threading.Barrier(3, timeout=20)

    def meet(*_):
        all_at_work.wait()
        return []

    monkeypatch.setattr(venv, "from_lock", meet)
    machine.facts |= {"npm ci": meet, "apt-get install ffmpeg": lambda _: meet() or installed.add("ffmpeg")}
    said, done = head_start(machine, FIRST, TOOLS, release, PRESET, LINKS)
    assert {"install ffmpeg", "install npm", "install Hermes 0.19.0", "install preset from npm"} <= set(said)
    order = [line for line in machine.commands if line.startswith(("apt-get install", "npm"))]
    assert [line.removeprefix("apt-get install ") for line in order[:4]] == [
        *("--download-only npm", "git", "--download-only ffmpeg", "npm")
    ]
    assert [done[each.digest].changes for each in (TOOLS, PRESET)] == [[], []]
    assert (layout.BIN / "later").is_symlink()
    assert applied.on_record() == ["links.later", "npm.npm", "packages.base", "packages.tools", "release"]


def test_what_fails_is_not_claimed_and_its_own_task_says_why(machine, installed):
    machine.facts["apt-get install ffmpeg"] = 100
    said, done = head_start(machine, replace(LINKS, id="first", commands={}), TOOLS, PRESET, LINKS)
    assert ("install ffmpeg" in said, "install preset from npm" in said, len(done)) == (False, True, 1)
    assert (machine.commands.count("apt-get install ffmpeg"), (layout.BIN / "later").exists()) == (1, False)
    with pytest.raises(Failure, match="apt-get failed with status 100"):
        machine.apply(TOOLS)


def test_without_the_base_packages_nothing_else_is_begun(machine, installed):
    machine.facts["apt-get install git"] = 100
    assert (head_start(machine, FIRST, TOOLS, PRESET), installed) == (([], {}), set())


def test_what_a_download_says_it_will_bring_in_is_ours_to_remove(machine, installed):
    machine.facts["apt-get install --download-only"] = "The following NEW packages will be installed:\n  ffmpeg libx\n"
    head_start(machine, FIRST, TOOLS)
    machine.facts["apt-get --simulate autoremove"] = "Remv ffmpeg\nRemv libx\nRemv the-owners\n"
    assert machine.apply(replace(TOOLS, names=["npm"])).commands[-1] == "apt-get purge ffmpeg libx"


def test_a_package_that_came_ahead_of_a_run_that_died_is_removed_when_no_longer_listed(machine, installed):
    machine.facts["apt-get --print-uris"] = "The following NEW packages will be installed:\n  ffmpeg\n  npm\n0 upgraded"
    (layout.APT_DOWNLOADS / "ffmpeg.deb").touch()
    apt.install({TOOLS.id: TOOLS.names}, Run())
    assert list(layout.APT_DOWNLOADS.iterdir()) == []
    assert machine.apply(replace(TOOLS, names=["npm"])).said == ["remove ffmpeg, unless another package needs it"]


def test_a_task_that_was_done_ahead_reports_its_changes_in_its_turn_unless_it_has_come_out_otherwise():
    so_far, done = SoFar(play="1", is_by_ssh=True), Done([Change("link it")], ["a note"])
    so_far.take(tasks.HeadStart(), "base", Reply(done_ahead={LINKS.digest: done}), check=False)
    assert so_far.answer(replace(LINKS, commands={}), check=False) is None
    assert so_far.answer(LINKS, check=False) == Reply(changes=done.changes, notes=done.notes)


# In the place of a fresh host. It writes down the head start's steps, and ends the play there.
FRESH_HOST = """
from hermesctl.contract import tasks
from hermesctl.contract.exchange import Reply
from ansible_collections.hermes_host.agent.plugins.action import converge
from ansible.plugins.callback import CallbackBase
import json, pathlib, sys

def ask(self, task, *_):
    if isinstance(task, (tasks.HeadStart, tasks.Packages)):
        steps = [each.task().key for each in task.steps] if isinstance(task, tasks.HeadStart) else None
        pathlib.Path(__file__).with_name("steps.json").write_text(json.dumps(steps))
        return Reply(failure="Enough.")
    account = dict(name="hermes", comment="Hermes agent", home="/home/hermes", shell="/bin/bash")
    return Reply(is_fresh=True, account=account)

class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    def v2_playbook_on_task_start(self, *_, **__):
        action = sys.modules[converge.__name__].ActionModule
        action._ask_the_host, action._mind_the_hold = ask, lambda *_: None
"""
BASE, MCP, ACCESS = (f"hermes_host.agent.{name}" for name in ("base", "mcp", "access"))
OF_BASE = ["packages.base", "program", "links.base"]
OF_MCP = ["packages.mcp", "npm.npm", "record.mcp"]


def play_on(stand_in, folder, play, options):
    (folder / "stand_in.py").write_text(stand_in)
    (folder / "own.yml").write_text(yaml.safe_dump([{"hosts": "hermes", "gather_facts": False} | (play or {})]))
    host = declare.settings() | {"ansible_ssh_executable": "/bin/true", "ansible_become": False}
    inventory = tools.write_inventory(folder / "hosts.yaml", hermes=host)
    playbook = folder / "own.yml" if play else "playbooks/site.yml"
    return tools.attempt(
        "ansible-playbook", "-i", inventory, playbook, *options, env={"ANSIBLE_CALLBACK_PLUGINS": folder}
    )


def imported(role):
    return {"import_role": {"name": role}}


@pytest.mark.parametrize(
    ("play", "options", "first", "last"),
    [
        (None, [], ["packages.toolchain"], ["plugins", "swamp"]),
        (None, ["--tags=base,mcp"], OF_MCP, OF_MCP),
        (None, ["--tags=base,access"], ["backup", "packages.access"], ["sshd"]),
        ({"roles": [BASE, MCP, {"role": ACCESS, "when": "false"}]}, [], OF_MCP, OF_MCP),
        ({"roles": [BASE, MCP, {"role": ACCESS, "check_mode": True}]}, [], OF_MCP, OF_MCP),
        ({"roles": [BASE, MCP, {"role": ACCESS, "environment": {"A": "1"}}]}, [], OF_MCP, OF_MCP),
        ({"roles": [BASE], "tasks": [imported(MCP), imported(ACCESS) | {"when": "false"}]}, [], OF_MCP, OF_MCP),
        ({"roles": [BASE, MCP, {"role": ACCESS, "environment": {"A": "{{ later }}"}}]}, [], OF_MCP, OF_MCP),
        ({"tasks": [imported(BASE), imported(MCP)], "environment": {"A": "{{ 1 }}"}}, [], OF_MCP, OF_MCP),
        ({"roles": [BASE], "tasks": [{"block": [imported(MCP)], "rescue": [imported(ACCESS)]}]}, [], [], []),
        ({"roles": [BASE], "tasks": [{"debug": {}}, imported(MCP)]}, [], [], []),
    ],
)
def test_it_takes_on_only_what_the_play_is_sure_to_do(tmp_path, play, options, first, last):
    result = play_on(FRESH_HOST, tmp_path, play, options)
    assert "Enough." in result.output, result.output
    steps = json.loads((tmp_path / "steps.json").read_text())
    if first:
        assert (steps[: len(OF_BASE + first)], steps[-len(last) :]) == (OF_BASE + first, last)
    else:
        assert steps is None  # an empty one would look for libraries that a bare host lacks


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], roles.NAMES),
        (["--tags=access"], ["preflight", "backup", "access"]),
        (["--tags=backup"], ["preflight", "backup"]),
        (["--skip-tags=base,access"], [name for name in roles.NAMES if name not in ("base", "access")]),
    ],
)
def test_the_chosen_roles_run_in_their_order_and_no_task_twice(tmp_path, options, expected):
    result = play_on(FRESH_HOST.replace('failure="Enough."', ""), tmp_path, None, options)
    assert result.returncode == 0, result.output
    ran = re.findall(r"^TASK \[hermes_host\.agent\.(\w+) : (?!Validating)(.*)\]", result.stdout, re.MULTILINE)
    assert (list(dict(ran)), len(ran)) == (expected, len(set(ran)))
