"""Hermes' own warnings, and those of its doctors, as findings."""

import sqlite3
from contextlib import closing

import pytest
import yaml

from hermes_host.compile import desired_state
from hermes_host.declaration import pins
from hermes_host.declaration.parse import parse
from hermesctl import audit
from hermesctl.audit import config, warnings
from hermesctl.audit.effective.platforms import FACET
from hermesctl.base import envfile
from hermesctl.hermes.declared import Declared
from support import releases, tools
from support.findings import expect, note
from support.home import KEYS
from support.releases import on_one_release
from test_against_a_declaration import agent  # noqa: F401 - a fixture

OF_THE_START = ["gate", "tools", "release", "dependencies", "turn", "warnings"]


def passed_on(found):
    note(each.id for each in found)
    assert not [each for each in found if each.id.startswith("audit.")], found
    return [each.message for each in found if each.id == "hermes.warning"]


def plant(home, config, plugin=""):
    home.write("plugins/loud/plugin.yaml", "name: loud")
    home.write("plugins/loud/__init__.py", f"import logging, sys\nsay = logging.getLogger('loud').warning\n{plugin}\n")
    with (home.path / "plugins/loud/__init__.py").open("a") as code:
        code.write("def register(ctx):\n    sys.stderr.fileno()\n")
    home.write("config.yaml", yaml.safe_dump(home.config() | config | {"plugins": {"enabled": ["loud"]}}))


def test_what_hermes_logs_or_prints_at_its_start_is_passed_on(home):
    plugin = (
        f"say('Never seen: \\x1b]0;x\\x07 %s', {KEYS['LAB_KEY']!r}); print('\u26a0 Printed. Run hermes setup now.')"
    )
    plant(home, {"agent": {"restart_drain_timeout": "soon"}, "custom_providers": [{"name": "shed"}]}, plugin)
    home.write(".env", (home.path / ".env").read_text() + "MESSAGING_CWD=/srv\n")
    found = [each for each in home.audit()[1] if each.startswith("hermes.warning")]
    wanted = (
        r'hermes.warning: Hermes says: "Never seen: \\x1b]0;x\\x07 \[hidden]" \(loud\)',
        ".*Printed. Run hermes setup now.",
        ".*MESSAGING_CWD=/srv found in .env",
        ".*Invalid restart_drain_timeout",
        r".*custom_providers\[0] is missing 'base_url'",
    )
    expect(found, *wanted)
    assert not [each for each in found if "rehearsal" in each]


@on_one_release
def test_wrong_advice_and_repeats_are_left_out_and_the_rest_is_bounded(home, agent):  # noqa: F811
    plugin = "say('It is old. Run `hermes update` now. It may break.'); say('Lacks x (pip install x)')\n"
    plugin += "say('Unknown toolset: wob'); say('x ' * 500)\nfor n in range(20): say('Number %s', n)"
    plant(home, {"platform_toolsets": {"cli": ["wob"]}}, plugin)
    alone = passed_on(audit.run(agent, checks=[warnings.at_the_start], parts=OF_THE_START))
    expect(alone, '.*"It is old. It may break."', '.*"Lacks x"', ".*Unknown toolset: wob", r"Hermes has \d+ more")
    assert (len(alone), max(map(len, alone)) < 450) == (11, True)
    assert "wob" not in str(
        passed_on(audit.run(agent, checks=[warnings.at_the_start, config.as_read], parts=OF_THE_START))
    )


@pytest.mark.slow
def test_the_doctors_are_heard_and_run_no_hook_and_write_nothing(home, agent, release, tmp_path):  # noqa: F811
    def snapshot():
        return {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}

    def run(*checks):
        return passed_on(audit.run(agent, checks=checks, parts=OF_THE_START))

    with closing(sqlite3.connect(home.path / "state.db")) as database:
        database.execute("create table sessions (id)")
    assert run(warnings.at_the_start, warnings.of_the_doctors) == []

    hook = home.path / "hook.sh"
    hook.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    hook.chmod(0o700)
    consent = {"event": "pre_tool_call", "command": str(hook)}
    home.write("shell-hooks-allowlist.json", {"approvals": [consent]})
    more = {"hooks": {"pre_tool_call": [{"command": str(hook)}]}, "agent": {"max_turns": 50}}
    home.write("config.yaml", yaml.safe_dump(home.config() | more))
    home.write(".env", "HERMES_MAX_ITERATIONS=7\n")
    job = {"id": "a", "name": "tidy", "workdir": "/nonexistent", "next_run_at": "2999-01-01T00:00:00+00:00"}
    home.write("cron/jobs.json", {"jobs": [job]})
    home.write("skills/.hub/quarantine/odd/SKILL.md", "")
    before, is_old = snapshot(), release == pins.PYPI_RELEASE
    quick, slow = run(warnings.at_the_start), run(warnings.of_the_doctors)
    expect(slow, ".*HERMES_MAX_ITERATIONS=7 in .env shadows", r".*1 skill\(s\) in quarantine")
    assert ("HERMES_MAX_ITERATIONS" in str(quick), "tidy: workdir not found" in str(slow)) == (not is_old, not is_old)
    assert snapshot() == before


def settings_in(path):
    group = yaml.safe_load(path.read_text())["hermes_hosts"]
    settings = group.get("vars", {}) | (next(iter(group["hosts"].values())) or {})
    return {name: value for name, value in settings.items() if name.startswith("hermes_")}


EXAMPLES = sorted(tools.ROOT.glob("inventory/examples/*/hosts.yaml"))


def test_the_examples_raise_no_warning_and_their_platforms_are_as_declared(home, agent, release, monkeypatch):  # noqa: F811
    share = list(releases.LOCKS).index(release)  # all of them on each release would take long
    for path in EXAMPLES[share :: len(releases.LOCKS)]:
        declared = desired_state(parse(settings_in(path) | {"hermes_version": release})[0])[0].config
        monkeypatch.setattr(Declared, "config", lambda _, declared=declared: declared)
        secrets = {name: f"1:value-of-{name}" for name in declared.secret_names}
        texts = (envfile.render(declared.env | secrets), *map(yaml.safe_dump, (declared.managed, declared.home)))
        for name, text in zip(("../managed/.env", "../managed/config.yaml", "config.yaml"), texts, strict=True):
            home.write(name, text.replace("/opt/hermes/empty", str(home.path)))  # a converge would make that folder
        assert not audit.run(agent, checks=[warnings.at_the_start, FACET]), path
