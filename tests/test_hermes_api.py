"""The table of all that we use of Hermes: that it is whole, that each release has it, and what a missing name does."""

import ast
import json
import os
import pwd
import re
import sys
from types import SimpleNamespace

import pytest

from hermes_host.declaration import pins
from hermesctl import audit, bridge
from hermesctl.audit import patches
from hermesctl.base import files, typed
from hermesctl.base.errors import Refusal
from hermesctl.base.run import Level, Run
from hermesctl.bridge import api, resident
from hermesctl.contract import layout
from hermesctl.hermes import agent, declared, records
from hermesctl.services.releases import build, compatibility
from support import declare, findings, places, roles, tools
from support.findings import expect
from support.releases import on_one_release

BRIDGE = tools.ROOT / "src/hermesctl/bridge"
LIBRARIES = ("httpx", "telegram", "telegram.request", "discord.http")
CAPPED_JOB = {"a": {"schedule": "0 7 * * *", "prompt": "Hi.", "caps": {"web_search": 1}}}


def nodes(*patterns):
    paths = [path for pattern in patterns for path in BRIDGE.glob(pattern) if path.name != "api.py"]
    assert paths
    return [node for path in paths for node in ast.walk(ast.parse(path.read_text()))]


def calls(found, *names):
    return [each for each in found if isinstance(each, ast.Call) and ast.unparse(each.func) in names]


def taken(found):
    """Return the names that this code takes from the table."""
    names = {each.attr for each in found if isinstance(each, ast.Attribute) and ast.unparse(each.value) == "api"}
    return {*names, *replaced(found)} - set(vars(api))


def replaced(found):
    return {word.arg for call in calls(found, "api.replace", "api.replaced") for word in call.keywords if word.arg}


def test_no_code_reaches_hermes_around_the_table():
    found = nodes("**/*.py")
    imported = [each.module for each in found if isinstance(each, ast.ImportFrom)]
    imported += [alias.name for each in found if isinstance(each, ast.Import) for alias in each.names]
    assert {name.partition(".")[0] for name in imported} - sys.stdlib_module_names == {"hermesctl"}
    modules = {ast.unparse(call.args[0]) for call in calls(found, "import_module", "sys.modules.get", "__import__")}
    ours = {"f'hermesctl.bridge.{name}'", "f'{__name__}.{module}'", "module", "api.BY_NAME[path].modules[0]"}
    assert modules - ours == set(map(repr, LIBRARIES))
    assert not [each for each in found if isinstance(each, ast.Subscript) and ast.unparse(each.value) == "sys.modules"]
    assert taken(found) <= api.BY_NAME.keys()

    attributes = [each for each in found if isinstance(each, ast.Attribute)]
    members = {each.attr for each in attributes if ast.unparse(each.value) not in ("self", "api", "os", "sys")}
    named = (call.args[1] for call in calls(found, "getattr", "hasattr", "setattr", "patches.around"))
    members |= {each.value for each in named if isinstance(each, ast.Constant)}
    listed = {use.name.rpartition(".")[2] for use in api.USES if "." in use.name}
    assert {name for name in members if re.match("_[a-z]", name)} <= listed

    patched = {*resident.PATCHES, *replaced(found)}
    assert patched <= {use.name for use in api.USES if use.why_patched}
    used = {*taken(found), *members, *patched, *(each.value for each in found if isinstance(each, ast.Constant))}
    unused = [use.name for use in api.USES if not {use.name, use.name.rpartition(".")[2]} & used]
    assert unused == [".model-providers", ".cron_{job_id}_", ".gateway:startup"]  # which are no Python names


@pytest.mark.parametrize(
    ("part", "code"),
    [
        ("gate", ["serve.py", "rehearsal/gate.py", "rehearsal/declared.py", "rehearsal/sandbox.py"]),
        ("tools", ["rehearsal/tools.py", "resident/__init__.py"]),
        ("release", ["rehearsal/release.py", "known_keys.py"]),
        ("spend", ["resident/metered.py", "prices.py"]),
        ("job_caps", ["resident/caps.py"]),
        ("chat_files", ["resident/chat_files.py"]),
        ("household", ["resident/household.py"]),
        ("declared_models", ["resident/declared_models.py"]),
    ],
)
def test_a_part_that_can_stop_a_run_lists_all_that_it_takes(part, code):
    assert taken(nodes(*code)) <= {use.name.partition(".")[0] for use in api.USES if use.part in (part, "gate")}


# A name that may be absent is never reported, so only this list shows a misspelt one.
ABSENT = {
    "0.19.0": "resolve_multiplex_mode ._approved_cache GatewayStartupMixin._register_config_hooks "
    "adopt_claimed_execution parse_platform_toolsets_value ANCHORS available matches_name_filter "
    "_record_review_usage_to_parent restart_safe_gateway_child_argv get_project_skills_dirs "
    "is_external_only curated_report reanchor_clock _preflight_check_skills completed_occurrence "
    "ClientLifecycleMixin._resolve_env_credentials ClientLifecycleMixin._should_adopt_env_credentials "
    "_load_credential_pool extra_or_secret DOCTOR_CHECKS _check_mcp_security _check_config_drift "
    "_check_xai_retirement _cron_doctor_issues_for_job iter_configured_targets ._register_config_hooks "
    "_select_context_engine _get_unattended_approval_mode install_truststore "
    "LoopManager HeartbeatManager",
    "0.21.5": "ANCHORS available is_external_only ._register_config_hooks install_truststore "
    "_compute_provider_model_snapshots",
    "0.22.2": "LAZY_DEPS is_available agent_created_report verify_ca_bundle_with_fallback "
    "_compute_provider_model_snapshots",
}
ASK = """
import json, os
from hermesctl.bridge import api, missing
missing.before_hermes({})
absent = [use.name for use in api.USES if use.is_optional and use.find() is None]
print(json.dumps([missing.answer({"parts": list(api.TABLE)}), absent]), flush=True)
os._exit(0)
"""


def test_each_release_has_all_that_we_use(home, release):
    said = tools.run("python", "-c", ASK, env=home.env | {"PYTHONPATH": tools.ROOT / "src"})
    assert json.loads(said.splitlines()[-1]) == [{"missing": {}}, ABSENT[release].split()]
    assert not set.intersection(*(set(names.split()) for names in ABSENT.values()))


def spoil(home, code):
    """Have Hermes' interpreter run this code first."""
    home.write("../patch/sitecustomize.py", code)
    home.env["PYTHONPATH"] = home.path.parent / "patch"


RENAMED = """
import cron.jobs, tools.memory_tool, gateway.run
del tools.memory_tool.MemoryStore._char_limit, cron.jobs.get_job
gateway.run.GatewayRunner._run_agent = lambda: "no longer a coroutine"
"""


@on_one_release
def test_a_new_release_is_checked_whole_and_only_an_essential_name_stops_it(home, tmp_path, monkeypatch):
    places.move(monkeypatch, layout.STATE, tmp_path / "state")
    hosted, run = agent.Agent(pwd.getpwuid(os.geteuid()), home.path, tmp_path / "managed"), Run()
    new = declare.desired(version="0.21.5").hermes

    def check(code, release=new):
        spoil(home, code)
        for name, value in home.env.items():
            monkeypatch.setenv(name, str(value))
        compatibility.check(hosted, release, home.venv / "bin/hermes", run)

    before = sorted(home.path.rglob("*"))
    check("")
    check("raise SystemExit", declare.desired().hermes)  # the release from PyPI is not even started
    assert (run.notes, sorted(home.path.rglob("*"))) == ([], before)

    check(RENAMED)
    [warning] = run.notes
    assert warning.level is Level.WARNING
    assert warning.text.splitlines()[1:] == [
        "This Hermes release has no cron.jobs.get_job, so the caps of cron jobs would not hold.",
        "This Hermes release has no cron.jobs.get_job, so the action log would miss what the agent does.",
        "This Hermes release has no gateway.run.GatewayRunner._run_agent, so the health check would miss turns and "
        "messages.",
        "This Hermes release has no tools.memory_tool.MemoryStore._char_limit, so the prompt, memory and skills are "
        "not checked.",
        "Upgrade hermes-host, or choose a release of Hermes that it has tested.",
    ]
    files.write_record(declared.file_of("cron"), typed.dump(declare.desired(cron=CAPPED_JOB).cron))
    with pytest.raises(Refusal, match=r"(?s)get_job.*_char_limit.*\nUpgrade hermes-host"):
        check(RENAMED)


def test_an_attribute_of_instances_is_found_in_the_source(tmp_path, monkeypatch):
    monkeypatch.setattr(api, "root", lambda: tmp_path)
    files.write(tmp_path / "gateway/run_shutdown.py", "self._draining = _running_agents_ts = all_running_agents\n")
    assert (api.BY_NAME["._draining"].find(), api.BY_NAME["._running_agents"].find()) == (True, None)
    for form, found in (("cron_{job_id}_{now}", True), ("cron_{now}_{job_id}", None)):
        files.write(tmp_path / "cron/scheduler.py", f'session = f"{form}"\n')
        assert api.BY_NAME[".cron_{job_id}_"].find() is found


@on_one_release
def test_a_patched_function_that_has_moved_is_missing_though_its_old_module_imports_it(home):
    spoil(home, "import agent.auxiliary_client as old\nold._get_provider_chain.__module__ = 'agent.provider_chain'\n")
    said = tools.run("python", "-c", ASK, env=home.env | {"PYTHONPATH": f"{home.env['PYTHONPATH']}:{tools.ROOT}/src"})
    assert json.loads(said.splitlines()[-1])[0] == {
        "missing": {"declared_models": ["agent.auxiliary_client._get_provider_chain"]}
    }


NO_TOOLS = "import hermes_cli.tools_config as moved\ndel moved._get_platform_tools\n"


@on_one_release
def test_the_audit_fails_on_a_missing_name_only_where_the_converge_would_stop(home):
    spoil(home, NO_TOOLS + "import tools.memory_tool\ndel tools.memory_tool.MemoryStore._char_limit\n")
    status, found = home.audit()
    assert status == 0, found
    expect(found, "audit.incompatible: .*_get_platform_tools, so the tools", "audit.incompatible: .*_char_limit")

    spoil(home, NO_TOOLS + "import gateway.pairing as moved\ndel moved.PairingStore\n")
    said = tools.attempt("scripts/hermesctl", "audit", "--json", "--posture", "guests", env=home.env).stdout
    found = [each for each in json.loads(said)["findings"] if each["id"] == "audit.incompatible"]
    assert {(each["severity"], each["message"].partition(", so ")[2]) for each in found} == {
        ("fail", "who gets in is not checked."),
        ("fail", "the tools of each platform are not checked."),
    }


@on_one_release
def test_the_audit_asks_hermes_for_the_patches_of_this_gateway(home, monkeypatch):
    spoil(home, RENAMED + "import telegram\ndel telegram.Bot.get_updates\n")
    for name, value in home.env.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setattr(declared.Declared, "gateway", lambda _: declare.desired().gateway)
    found = audit.run(agent.find(), checks=[patches.in_effect], parts=["patches"])
    assert len(found) == 2
    expect(list(map(str, found)), "warn watch.blind: .*_run_agent", "warn watch.blind: .*Bot.get_updates")


def test_a_refused_release_is_not_recorded_as_the_one_in_use(machine, monkeypatch):
    layout.RELEASE_RECORD.unlink(missing_ok=True)
    monkeypatch.setattr(bridge, "call", lambda *_: {"missing": {"gate": ["a"]}})
    with pytest.raises(Refusal, match="has no a, so who gets in is not checked"):
        build.use(machine.agent, declare.desired(version="0.21.5").hermes, Run())
    assert not records.is_installed()


def test_a_first_release_that_cannot_enforce_the_declared_cap_is_refused_before_the_units(machine, monkeypatch):
    state = declare.desired(version="0.21.5", spend={"daily_usd": 1})
    monkeypatch.setattr(bridge, "call", lambda *_: {"missing": {"spend": ["a"]}})
    layout.RELEASE_RECORD.unlink(missing_ok=True)
    build.use(machine.agent, state.hermes, run := Run())
    assert [note.level for note in run.notes] == [Level.WARNING]  # the cap is not on record yet
    files.write_record(declared.file_of("hermes"), typed.dump(state.hermes))
    key, record = next(iter(roles.tasks_of(state, "gateway").items()))
    assert key == "record.gateway"
    with pytest.raises(Refusal, match="has no a, so a spend cap would not hold"):
        machine.apply(record)


@pytest.mark.parametrize(
    ("settings", "lacking", "pid", "expected"),
    [
        ({"spend": {"daily_usd": 1}}, "spend", None, ["spend.unenforced"]),
        ({}, "spend", None, []),
        ({"cron": CAPPED_JOB}, "job_caps", None, ["guard.unenforced"]),
        ({}, "traffic", None, ["watch.blind"]),
        ({}, "declared_models", None, ["guard.unenforced"]),
        ({}, "one_home", None, ["guard.unenforced"]),
        ({"posture": "guests"}, "chat_files", None, ["guard.unenforced"]),
        ({"posture": "household"}, "household", None, ["guard.unenforced"]),
        ({}, None, 7, ["watch.blind"]),
        ({"posture": "guests"}, None, 7, ["guard.unenforced"]),
    ],
)
def test_the_audit_finds_a_gateway_that_our_patches_do_not_reach(machine, settings, lacking, pid, expected):
    state = declare.desired(**settings)
    for part in (state.gateway, state.cron):
        files.write_record(declared.file_of(part.part), typed.dump(part))
    files.write_json(layout.HERMES_HOME / "gateway_state.json", {"pid": 7, "gateway_state": "running"})
    context = SimpleNamespace(agent=machine.agent, home=layout.HERMES_HOME, gateway=pid and SimpleNamespace(pid=pid))
    context.posture = state.config.posture
    context.essential_parts = compatibility.essential_parts(machine.agent.declared, context.posture)
    context.rehearsed = lambda _: {"missing": {lacking: ["a"]} if lacking else {}}
    findings.note(found := [each.id for each in patches.in_effect(context)])
    assert found == expected


def test_validate_warns_of_each_release_that_the_tests_have_not_run():
    def warned(**settings):
        return [each.key[0] for each in declare.problems(**settings) if each.is_warning and "not run" in each.message]

    assert [name for name in (pins.PYPI_RELEASE, *pins.COMMITS) if not warned(version=name)] == ["0.19.0", "0.21.5"]
    assert warned(commit="a" * 40) == ["hermes_commit"]
    assert warned(commit="a" * 40, version="0.23.5") == ["hermes_version"]
    assert warned(commit="a" * 40, version="0.22.2") == []


def test_the_manual_lists_the_releases_and_says_which_the_tests_run():
    rows = re.findall(r"(?m)^\| (0\.[^|]+) \|.*\| (.*) \|$", (tools.ROOT / "docs/upgrades.md").read_text())
    assert [name for names, _ in rows for name in names.split(", ")] == [pins.PYPI_RELEASE, *pins.COMMITS]
    run = [names if "this very" in how else re.findall(r"build of ([\d.]*\d)", how) for names, how in rows]
    assert ["".join(each) for each in run if each] == list(pins.TESTED)
