"""The API, the dashboard, packages, folders, the time zone and a job's own means, without a container."""

import json
import re
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from hermes_host.compile import endpoints
from hermes_host.declaration import pins
from hermes_host.declaration.parse import parse
from hermes_host.declaration.pins import releases
from hermesctl.audit import access
from hermesctl.base import files, web
from hermesctl.base.errors import Failure
from hermesctl.base.run import Run
from hermesctl.contract import features, layout, tasks
from hermesctl.contract.own_packages import git_source
from hermesctl.services import dashboard, mcp_commands
from hermesctl.services.gateway import ports
from hermesctl.services.releases import build, venv
from hermesctl.services.store import installers, own_packages, python_hook
from support import declare, roles
from support.declare import desired, with_secrets

COMMIT = "0123456789" * 4
ENDPOINTS = {"api": {}, "dashboard": {}, "secrets": with_secrets("API_SERVER_KEY", "HERMES_DASHBOARD_PASSWORD")}
LAB = {"provider": "lab", "model": "big", "base_url": "http://192.0.2.20/v1"}


def job(**fields):
    return {"cron": {"a": {"schedule": "every 1d", "prompt": "Report."} | fields}}


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"api": {}}, "hermes_api: needs the secret API_SERVER_KEY"),
        ({"dashboard": True}, "hermes_dashboard: needs the secret HERMES_DASHBOARD_PASSWORD"),
        (
            ENDPOINTS | {"posture": "guests"},
            "hermes_api: is not for the posture guests(.|\n)*hermes_dashboard: is not for",
        ),
        (ENDPOINTS | {"version": "0.21.5"}, "hermes_dashboard: cannot work on this Hermes 0.21.5"),
        (ENDPOINTS | {"api": {"listen": 8642}}, "must be an IPv4 address and a port"),
        (ENDPOINTS | {"api": {"listen": "0.0.0.0:80"}}, "from 1024"),
        (ENDPOINTS | {"api": {"listen": "0.0.0.0:9119"}}, "has the port of the dashboard"),
        (ENDPOINTS | {"env": {"API_SERVER_HOST": "0.0.0.0"}}, "comes from hermes_api"),
        ({"secrets": with_secrets("API_SERVER_KEY")}, "is not used: the API stays off"),
        ({"toolsets": {"api_server": ["web"]}}, "hermes_api does not declare"),
        *(
            ({"tools": {"pip": [each]}}, "must be NAME, NAME==")
            for each in ("a>=1", "-e .", "a.whl", "git+https://a/b")
        ),
        *(
            ({"tools": {"npm": [each]}}, "must be NAME, NAME@")
            for each in ("a@^1", "a@latest", "me/repo", "-g", "a.tgz")
        ),
        ({"tools": {"pip": ["Py_Yaml", "py-yaml==1"]}}, "lists py-yaml twice"),
        ({"tools": {"pip": ["a"]}, "sandbox": "docker"}, "is not seen inside hermes_sandbox"),
        ({"tools": {"pip": ["a"]}, "version": "0.22.5"}, "is not seen by execute_code"),
        *(
            ({"writable_paths": [each]}, "cannot be opened")
            for each in ("/etc/hermes", "/opt", "/var/lib/", "/home/me")
        ),
        *(
            ({"writable_paths": [each]}, "must be an absolute path")
            for each in ("/", "srv", "/srv/../etc", "/a\nB=c", "/%h")
        ),
        ({"timezone": "europe/oslo"}, "Did you mean Europe/Oslo"),
        ({"timezone": "../../etc/shadow"}, "is no time zone"),
        ({"timezone": "Europe/Oslo", "config": {"timezone": "UTC"}}, "comes from hermes_timezone"),
        ({"timezone": "Europe/Oslo", "env": {"TZ": "UTC"}}, "comes from hermes_timezone"),
        ({"config": {"web": {"backend": "exa"}}}, "web.backend: cannot work without EXA_API_KEY"),
        (ENDPOINTS | {"env": {"HERMES_DASHBOARD_BASIC_AUTH_USERNAME": "a"}}, "comes from hermes_dashboard"),
        (job(toolsets=["clarify"]), "keeps from cron jobs"),
        (job(toolsets=["wbe"]), "wbe is no toolset.* web"),
        (job(toolsets=["terminal"]) | {"code_on_host": False}, "terminal is off"),
        (job(prompt=None, script="true", model={"provider": "openrouter", "model": "a/b"}), "model: is for a prompt"),
        (job(model={"provider": "anthropic", "model": "b"}), "model: needs the secret ANTHROPIC"),
        (job(model={"provider": "lab", "model": "b"}), "model.provider: is not a provider"),
        (job(model={"provider": "custom", "model": "b"}), "cannot be custom here"),
        (job(model=(bad := {"provider": "openrouter", "model": "a/b"})) | {"broken_models": [bad]}, "in hermes_broken"),
        ({"config": {"stt": {"enabled": True}}}, "no local model is installed for voice messages"),
    ],
)
def test_what_cannot_work_is_named(declared, message):
    assert re.search(message, declare.said(declare.problems(**declared)))


@pytest.mark.parametrize(
    ("key", "is_weak"),
    [("short-1", True), ("a" * 40, True), ("change-me-local-dev", True), ("0f3a91c7d2b84e65", False)],
)
def test_a_weak_key_is_refused(key, is_weak):
    found = endpoints.weak_secrets(parse(declare.settings(**ENDPOINTS))[0], {"API_SERVER_KEY": key})
    assert ["too easy to guess" in each.message for each in found] == [True] * is_weak


def test_the_docs_own_declaration_draws_no_warning_and_the_policy_has_the_password():
    assert declare.problems(**ENDPOINTS) == []
    assert "HERMES_DASHBOARD_BASIC_AUTH_PASSWORD" in desired(**ENDPOINTS).config.secret_names


@pytest.mark.parametrize(
    ("providers", "status", "why"),
    [(["basic"], 200, None), (["basic", "oidc"], 200, "nobody declared: oidc"), (["basic"], 401, "may take another")],
)
def test_a_dashboard_must_have_the_declared_login_and_no_other(machine, monkeypatch, providers, status, why):
    listed = json.dumps({"providers": [{"name": name} for name in providers]}).encode()
    answers = {"providers": web.Answer(200, listed), "password-login": web.Answer(status)}
    monkeypatch.setattr(web, "ask", lambda url, **_: answers.get(url.rpartition("/")[2], web.Answer(200)))
    found = dashboard.why_not_as_declared(machine.agent, web.Answer(401))
    assert why in found if why else found is None


def test_the_api_has_a_list_of_its_own_and_listens_on_loopback():
    config = desired(**ENDPOINTS, toolsets={"chat": ["terminal"]}).config
    assert config.managed["platform_toolsets"]["api_server"] == ["web", "vision", "todo", "skills", "no_mcp"]
    assert config.env["API_SERVER_HOST"] == "127.0.0.1"
    assert desired(**ENDPOINTS, toolsets={"api_server": ["file"]}).config.toolsets["api_server"] == ["file"]


def test_a_job_gets_exactly_its_toolsets_and_its_model():
    servers = {"mcp_servers": {"own": {"command": "own"}}, "models": [LAB]}
    fields = (
        desired(**servers, **job(toolsets="web", model={"provider": "lab", "model": "small"})).cron.jobs["a"].fields
    )
    assert (fields["enabled_toolsets"], fields["provider"], fields["model"]) == (["web", "no_mcp"], "lab", "small")
    assert desired(**servers, **job(toolsets=["own"])).cron.jobs["a"].fields["enabled_toolsets"] == ["own"]


def test_a_host_gets_the_packages_of_what_it_chooses_and_no_others():
    def locked(**declared):
        return [name for name, _ in pins.entries(desired(**declared).hermes.requirements)]

    chosen = {
        "models": [{"provider": "bedrock", "model": "a"}],
        "config": {"web": {"search_backend": "exa"}, "memory": {"provider": "honcho"}, "tts": {"provider": "edge"}},
    }
    assert desired().hermes.requirements == pins.text(pins.PYPI_LOCK)
    assert {"boto3", "exa-py", "honcho-ai", "edge-tts"} <= set(locked(**chosen)) - set(locked())
    assert "firecrawl-py" not in locked(**chosen)
    assert locked(**chosen).count("python-dateutil") == 1
    assert not [each for each in declare.problems(**chosen) if "package" in each.message]
    later = desired(**chosen, version="0.21.5").hermes
    assert later.extras == ["bedrock", "edge-tts", "exa", "honcho"]
    assert build.place_of(later) != build.place_of(desired(version="0.21.5").hermes)


def test_every_feature_of_the_oldest_release_is_locked_with_hashes_or_is_named():
    lock = dict(pins.entries(pins.text(pins.FEATURE_LOCK)))
    assert {name for names in pins.packages_by_extra().values() for name in names} == lock.keys()
    assert all("--hash=sha256:" in lines for lines in lock.values())
    known = releases.known_to(pins.PYPI_RELEASE)
    unlocked = [name for name in known.known_keys.lacks if features.FEATURES[name].extra not in known.extras]
    assert unlocked == ["tts piper", "tts neutts", "tts kittentts"]


def test_an_extra_that_a_commit_lacks_is_left_out(tmp_path):
    (tmp_path / "pyproject.toml").write_text("[project.optional-dependencies]\nexa = []\n")
    assert venv.extras_of(tmp_path, ["exa", "gone"]) == [*venv.EXTRAS, "exa"]


@pytest.mark.parametrize(
    ("program", "is_debians", "is_execute_code", "sees_them"),
    [
        ("-c", True, False, True),
        ("/usr/bin/ansible", True, False, False),
        ("/scripts/a.py", False, False, True),
        ("/tmp/box/script.py", False, True, True),
        ("/opt/hermes/releases/a/bin/hermes", False, True, False),
        ("-m", False, False, False),
    ],
)
def test_only_the_agents_own_programs_see_its_packages(program, is_debians, is_execute_code, sees_them):
    kind = {"is_debians": is_debians, "is_execute_code": is_execute_code}
    assert python_hook.is_the_agents_own(program, "/scripts/", **kind) == sees_them


@pytest.fixture
def registry(machine, monkeypatch):
    """What npm is asked for. Its newest version is `registry.newest`."""
    found = SimpleNamespace(newest="1.0.0", asked=[])

    def install(_, listed, place):
        found.asked = listed
        (place / "tool").touch()
        versions = {name: version or found.newest for name, _, version in (each.partition("@") for each in listed)}
        return installers.Contents(versions, dict.fromkeys(versions, "tool"))

    monkeypatch.setattr(installers, "install", install)
    return found


def test_a_name_without_a_version_is_held_until_it_is_removed(machine, registry):
    assert machine.apply(tasks.OwnPackages(npm=["a"])).noted == ["hermes_tools.npm is held at a@1.0.0."]
    registry.newest = "2.0.0"
    machine.apply(both := tasks.OwnPackages(npm=["a", "b"]))
    assert (registry.asked, machine.is_settled(both)) == (["a@1.0.0", "b"], True)
    machine.converge(tasks.OwnPackages())
    assert [*layout.OWN_PACKAGES.iterdir(), *layout.BIN.iterdir()] == []
    machine.apply(tasks.OwnPackages(npm=["a"]))
    assert registry.asked == ["a"]


@pytest.mark.usefixtures("registry")
@pytest.mark.parametrize("name", ["hermes", "mine"])
def test_a_package_takes_no_command_that_is_there(machine, name):
    files.write(layout.BIN / "mine", "the owner's")
    with pytest.raises(Failure, match=f"brings the command {name}, which this host has"):
        machine.apply(tasks.OwnPackages(npm=[name]))
    assert list(layout.OWN_PACKAGES.iterdir()) == []


@pytest.mark.usefixtures("registry")
def test_a_version_from_git_is_not_held_for_the_registrys_package(machine):
    assert machine.apply(tasks.OwnPackages(npm=[f"a@git+https://forge.example/a.git#{COMMIT}"])).noted == []
    assert machine.apply(tasks.OwnPackages(npm=["a"])).noted == ["hermes_tools.npm is held at a@1.0.0."]


@pytest.mark.parametrize(
    ("kind", "written", "source"),
    [
        ("pip", "git+https://forge.example:3000/me/a.git@{}", ("https://forge.example:3000/me/a.git", "", "")),
        ("pip", "a[cli] @ git+ssh://git@forge/a@{}#subdirectory=src/a", ("ssh://git@forge/a", "src/a", "a[cli] @ ")),
        ("npm", "@me/a@git+file:///srv/a#{}", ("file:///srv/a", "", "@me/a@")),
        ("pip", "git+https://forge.example/a.git", None),
        ("pip", "git+https://forge.example/a.git@main", None),
        ("pip", "git+https://me:password@forge.example/a.git@{}", None),
        ("pip", "git+https://forge.example/a.git@{}#subdirectory=../..", None),
        ("npm", "git+https://token@forge.example/a.git#{}", None),
        ("npm", "git+ssh://-oProxyCommand/a#{}", None),
        ("npm", "git+https://forge.example/a.git#0123abc", None),
    ],
)
def test_a_git_url_needs_a_whole_commit_and_holds_no_secret(kind, written, source):
    found = declare.problems(tools={kind: [written := written.format(COMMIT)]})
    if source:
        assert (found, git_source(kind, written)) == ([], (source[0], COMMIT, *source[1:]))
    else:
        assert ("a commit id of 40 digits" in str(found), "forge.example" in str(found)) == (True, False)


@pytest.mark.parametrize(
    ("words", "tools", "advice", "mended"),
    [
        ("uvx mcp-time@latest -v", {}, "{pip: ['mcp-time']}` and `command: mcp-time`", {"pip": "UV"}),
        ("pipx run notes==1.0", {}, "{pip: ['notes']}", {"packages": ["pipx"]}),
        ("bunx -y @me/notes", {}, "{npm: ['@me/notes']}` and `command: notes`", {"npm": "bun"}),
        ("uv --directory /srv/notes run notes", {}, "package or git URL", {"pip": "uv==0.9.0"}),
        ("npx notes", {"node": False}, "{node: true}", {"browser": True}),
        ("python -m notes", {}, "command: python3", {"packages": ["python-is-python3"]}),
        ("docker run notes", {}, "give its `url`", {"packages": ["docker.io"]}),
    ],
)
def test_a_well_known_command_that_the_host_lacks_is_refused_with_what_to_write(words, tools, advice, mended):
    command, *args = words.split()
    server = {"command": command, "args": args}
    [problem] = declare.problems(tools=tools, mcp_servers={"a": server})
    assert (problem.is_warning, advice in problem.message) == (False, True)
    assert declare.problems(tools=tools | mended, mcp_servers={"a": server}) == []
    assert declare.problems(tools=tools, mcp_servers={"a": server | {"command": f"/usr/local/bin/{command}"}}) == []


@pytest.mark.usefixtures("registry")
@pytest.mark.parametrize(
    ("command", "packages", "is_refused"),
    [
        *((command, ["old", "new"], False) for command in ("old", "new", "sh", "~/own")),
        *((command, ["new"], True) for command in ("old", "mistyped", "/srv/no/such", "~/other")),
    ],
)
def test_any_other_missing_command_is_refused_on_the_host_before_a_change(machine, command, packages, is_refused):
    machine.apply(tasks.OwnPackages(npm=["old"]))
    files.write(layout.HOME / "own", "", 0o755)
    config = desired(mcp_servers={"a": {"command": command}}).config
    own_packages.fetch_ahead(wanted := tasks.OwnPackages(npm=packages))
    said = mcp_commands.refusal(machine.agent, config, wanted)
    assert (f"no program {command}.\n" in said and "bring: new" in said) if is_refused else said is None


def test_a_release_that_is_built_later_gets_the_packages_too(machine):
    (layout.OWN_PACKAGES / "pip/lib/python3.13/site-packages").mkdir(parents=True)
    (site := layout.RELEASES / "next/lib/python3.13/site-packages").mkdir(parents=True)
    own_packages.show_to_each_python(machine.apply(tasks.System(timezone="", security_updates=False)))
    assert str(layout.OWN_PACKAGES / "hook.py") in (site / "hermes-host.pth").read_text()


def test_the_time_zone_comes_back_and_one_that_debian_lacks_is_refused(machine):
    for zone in ("Asia/Tokyo", "Europe/Oslo"):
        files.write(layout.ZONES / zone, zone)
    files.link(layout.LOCAL_TIME, layout.ZONES / "Asia/Tokyo")
    machine.converge(oslo := tasks.System(timezone="Europe/Oslo", security_updates=False))
    assert (layout.LOCAL_TIME.read_text(), machine.is_settled(oslo)) == ("Europe/Oslo", True)
    with pytest.raises(Failure, match="has no zone Europe/Kiev"):
        machine.apply(tasks.System(timezone="Europe/Kiev", security_updates=False))
    machine.converge(none := tasks.System(timezone="", security_updates=False))
    assert (layout.LOCAL_TIME.read_text(), machine.is_settled(none)) == ("Asia/Tokyo", True)


def test_the_dashboards_unit_has_the_gateways_sandbox():
    units = roles.tasks_of(desired(**ENDPOINTS, writable_paths=["/srv/my media/"]), "gateway")["units.gateway"].content
    sandbox = re.search(r"(?s)ProtectSystem.*@sandbox", units[layout.UNIT])[0]
    assert sandbox in units[layout.DASHBOARD_UNIT]
    assert 'ReadWritePaths="-/srv/my media"\n' in sandbox


@pytest.mark.parametrize(("status", "note"), [(200, "Proved: "), (429, "Warning: ")])
def test_a_login_that_the_dashboard_would_not_look_at_is_not_called_proved(monkeypatch, status, note):
    def ask(url, **_):
        return web.Answer({"config": 401, "password-login": status}.get(url.rpartition("/")[2], 200), b"")

    monkeypatch.setattr(web, "ask", ask)
    monkeypatch.setattr(dashboard.unit, "is_on", lambda _: True)
    (run := Run()).change("restart it")
    dashboard.keep_serving(SimpleNamespace(managed_variables=dict), run)
    assert str(run.notes[0]).startswith(note)


@pytest.mark.parametrize(("address", "found"), [("127.0.0.1", []), ("0.0.0.0", ["access.port"])])
def test_an_api_on_another_address_than_the_declared_one_is_a_finding(monkeypatch, tmp_path, address, found):
    monkeypatch.setattr(ports, "of", lambda *_: [ports.Listener(8642, address, 7, "hermes", False)])
    context = SimpleNamespace(
        gateway=SimpleNamespace(pid=7),
        rehearsed=lambda _: {"platforms": {"api_server": {"ports": [8642]}}},
        declared=declare.desired(api={}, secrets=declare.with_secrets("API_SERVER_KEY")).config,
        agent=SimpleNamespace(
            is_hosted=True, acting=nullcontext, declared=SimpleNamespace(platforms=lambda: ["api_server"])
        ),
        home=tmp_path,
    )
    assert [each.id for each in access.listening(context)] == found
