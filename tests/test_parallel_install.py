"""A fresh host's installs side by side."""

import sys
import threading
from dataclasses import replace

import pytest

from hermesctl.base.run import Run
from hermesctl.contract import layout, tasks
from hermesctl.contract.desired import NpmPackage
from hermesctl.hermes import applied
from hermesctl.services.releases import venv
from hermesctl.services.store import apt
from support import declare, roles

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


@pytest.fixture
def release(monkeypatch):
    monkeypatch.setattr(venv, "from_lock", lambda *_: [])
    return roles.tasks_of(declare.desired(), "hermes")["release"]


def test_hermes_and_npm_are_built_while_apt_works(machine, installed, release, monkeypatch):
    all_at_work = threading.Barrier(3, timeout=20)

    def meet(*_):
        all_at_work.wait()
        return []

    monkeypatch.setattr(venv, "from_lock", meet)
    machine.facts |= {"npm ci": meet, "apt-get install ffmpeg": lambda _: meet() or installed.add("ffmpeg")}
    said = machine.send(FIRST, TOOLS, release, PRESET, LINKS).said
    assert {"install ffmpeg", "install npm", "install Hermes 0.19.0", "install preset from npm"} <= set(said)
    order = [line for line in machine.commands if line.startswith(("apt-get install", "npm"))]
    assert [line.removeprefix("apt-get install ") for line in order[:4]] == [
        *("--download-only npm", "git", "--download-only ffmpeg", "npm")
    ]
    assert (layout.BIN / "later").is_symlink()
    assert applied.on_record() == ["links.later", "npm.npm", "packages.base", "packages.tools", "release"]


def test_what_fails_is_tried_again_in_its_turn_which_says_why(machine, installed, release):
    machine.facts["apt-get install ffmpeg"] = 100
    reply = machine.send(FIRST, TOOLS, release, PRESET, LINKS)
    assert reply.failure.startswith("packages.tools: apt-get failed with status 100")
    assert ("install preset from npm" in reply.said, applied.on_record()) == (True, ["packages.base"])
    assert (machine.commands.count("apt-get install ffmpeg"), (layout.BIN / "later").exists()) == (2, False)


def test_without_the_base_packages_nothing_else_is_begun(machine, installed, release):
    machine.facts["apt-get install git"] = 100
    reply = machine.send(FIRST, TOOLS, release, PRESET)
    assert (reply.failure.partition(":")[0], reply.said, installed) == ("packages.base", ["install git"], set())


def test_what_a_download_says_it_will_bring_in_is_ours_to_remove(machine, installed, release):
    machine.facts["apt-get install --download-only"] = "The following NEW packages will be installed:\n  ffmpeg libx\n"
    machine.send(FIRST, TOOLS, release)
    machine.facts["apt-get --simulate autoremove"] = "Remv ffmpeg\nRemv libx\nRemv the-owners\n"
    assert machine.apply(replace(TOOLS, names=["npm"])).commands[-1] == "apt-get purge ffmpeg libx"


def test_a_package_that_came_ahead_of_a_run_that_died_is_removed_when_no_longer_listed(machine, installed):
    machine.facts["apt-get --print-uris"] = "The following NEW packages will be installed:\n  ffmpeg\n  npm\n0 upgraded"
    (layout.APT_DOWNLOADS / "ffmpeg.deb").touch()
    apt.install({TOOLS.id: TOOLS.names}, Run())
    assert list(layout.APT_DOWNLOADS.iterdir()) == []
    assert machine.apply(replace(TOOLS, names=["npm"])).said == ["remove ffmpeg, unless another package needs it"]
