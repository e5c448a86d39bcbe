"""The roles and the collection, with no host."""

import hashlib
import inspect
import json
import re
from importlib import import_module

import pytest
import yaml

from generators.collection import settings_of
from hermes_host.compile import desired_state
from hermes_host.declaration.model import Chat, Declaration, Tools
from hermes_host.declaration.parse import parse
from hermes_host.declaration.pins import PRESETS
from hermesctl.base import typed
from hermesctl.bridge import identity
from hermesctl.contract import tasks
from hermesctl.contract.platforms import ONLY_AS_DECLARED, PLATFORMS
from support import roles, tools
from support.declare import desired, settings, with_secrets

EXAMPLES = ("corv", "guests", "household", "news-desk", "swamp-first")
LOCKS = ("uv", "requirements", "package-lock.json")
EVERYTHING = {
    "sandbox": "docker",
    "opencode": {},
    "egress": {"private": "closed"},
    "brain": "forge:brain.git",
    "ssh": {"inbound": ["ssh-ed25519 AAAAexample"]},
    "backup": {"repository": "rclone:nas:hermes"},
    "api": {},
    "dashboard": {},
    "timezone": "Europe/Oslo",
    "writable_paths": ["/srv/media"],
    "secrets": with_secrets("OPENCODE_GO_API_KEY", "RESTIC_PASSWORD", "API_SERVER_KEY", "HERMES_DASHBOARD_PASSWORD"),
}


def example(name):
    inventory = yaml.safe_load((tools.ROOT / "inventory/examples" / name / "hosts.yaml").read_text())
    [host] = inventory["hermes_hosts"]["hosts"].values()
    return {name: value for name, value in host.items() if name.startswith("hermes_")}


def compiled(declared):
    return desired_state(parse(declared)[0])[0]


def with_digests_for_locks(data):
    if not isinstance(data, dict):
        return data
    return {
        name: hashlib.sha256(value.encode()).hexdigest() if name in LOCKS else with_digests_for_locks(value)
        for name, value in data.items()
    }


def golden_form(state):
    """All that a host gets, from the compiled state and from the roles."""
    given, form = roles.tasks_of(state), typed.dump(state)
    ssh, gateway = given["files.ssh-client"].content, given["gateway"]
    del form["audit_minutes"], form["has_a_browser"], form["toolchain"]["tools"], form["access"]["hosts"]
    form["base"] = {"commands": list(given["links.base"].commands)}
    for role in ("base", "toolchain", "mcp"):
        form[role]["packages"] = sorted(set(given[f"packages.{role}"].names))
    form["toolchain"]["links"] = {name: path for name, path in given["links.toolchain"].commands.items() if path}
    form["hermes"] |= {"tools": state.hermes.tools} if state.hermes.commit else {}
    form["access"] |= dict(zip(("client_config", "known_hosts"), (text or "" for text in ssh.values()), strict=True))
    form["brain"] |= {"branch": state.brain.branch, "starter": given["brain"].starter} if state.brain.path else {}
    form["gateway"] |= {"connect_seconds": gateway.connect_seconds, "stable_seconds": gateway.stable_seconds}
    form["gateway"]["units"] = {name: text or "" for name, text in given["units.gateway"].content.items()}
    return with_digests_for_locks(form)


@pytest.mark.parametrize("name", EXAMPLES)
def test_each_example_gives_a_host_what_its_golden_file_says(name, tmp_path):
    golden, form = tools.ROOT / "tests/golden" / f"{name}.json", golden_form(compiled(example(name)))
    (tmp_path / golden.name).write_text(json.dumps(form, indent=1) + "\n")
    assert form == json.loads(golden.read_text()), f"If the change is meant: cp {tmp_path / golden.name} {golden}"


def test_the_roles_have_packages_for_every_tool_and_preset():
    switches = [name for name, field in Tools.model_fields.items() if isinstance(field.default, bool)]
    state = desired(**EVERYTHING, tools=dict.fromkeys(switches, True), mcp_servers=dict.fromkeys(PRESETS))
    given = roles.tasks_of(state)
    assert {"chromium", "ffmpeg"} <= set(given["packages.toolchain"].names)
    assert "npm" in given["packages.mcp"].names


@pytest.mark.parametrize("declared", [*map(example, EXAMPLES), settings(**EVERYTHING)], ids=[*EXAMPLES, "everything"])
def test_a_role_names_each_setting_that_changes_it(declared):
    def by_role(declared):
        state = compiled(declared)
        return {role: roles.tasks_of(state, role) for role in roles.NAMES if role != "preflight"}

    whole = by_role(declared)
    for setting in declared.keys() - {"hermes_models", "hermes_secrets"}:
        without = by_role({name: value for name, value in declared.items() if name != setting})
        changed = [role for role in whole if whole[role] != without[role]]
        assert [role for role in changed if setting.removeprefix("hermes_") not in settings_of(role)] == [], setting


def test_no_setting_for_the_host_is_left_without_a_role():
    named = {name for role in roles.NAMES for name in settings_of(role)}
    assert Declaration.model_fields.keys() - named == {"proxmox_ca", "budget", "secrets", "ignore_vars", "to_decide"}


def test_ansible_doc_describes_each_role_and_module():
    def described(kind, folder):
        names = [f"hermes_host.agent.{path.stem}" for path in tools.ROOT.glob(folder)]
        pages = json.loads(tools.run("ansible-doc", "--json", "-t", kind, *names))
        assert sorted(pages) == sorted(names)
        return pages

    pages = described("role", "roles/*")
    assert all(page["entry_points"]["main"]["short_description"] for page in pages.values())
    assert "hermes_cron" in pages["hermes_host.agent.cron"]["entry_points"]["main"]["options"]
    pages = described("module", "plugins/modules/*.py")
    assert pages["hermes_host.agent.packages"]["doc"]["options"]["names"]["required"]
    assert re.search(r"hermes_host.agent +\d", tools.run("ansible-galaxy", "collection", "list", "hermes_host.agent"))


@pytest.mark.parametrize("module", sorted(tasks.MODULES))
def test_each_module_has_a_reconciler_of_its_own_arguments(module):
    apply = import_module(f"hermesctl.resources.{module}").apply
    assert inspect.get_annotations(apply)["task"] is tasks.MODULES[module]


def test_each_platform_has_a_row_a_setting_and_a_call_that_proves_its_token():
    assert list(Chat.model_fields) == list(PLATFORMS)
    assert sorted(identity.CALLS) == list(ONLY_AS_DECLARED)


@pytest.fixture
def play(tmp_path):
    """Against a host that has git and no Python."""
    ssh = tmp_path / "ssh"
    ssh.write_text('#!/bin/sh\necho "$*" >> "$0.log"; echo python=missing; echo installed=git\n')
    ssh.chmod(0o755)

    def play(*options, tasks=None, env=None, keywords=None, **changes):
        host = settings(**changes) | {"ansible_ssh_executable": str(ssh)}
        own = {"hosts": "hermes", "gather_facts": False, "roles": ["hermes_host.agent.preflight"], "tasks": tasks}
        (tmp_path / "own.yml").write_text(yaml.safe_dump([own | (keywords or {})]))
        playbook = tmp_path / "own.yml" if tasks else "playbooks/site.yml"
        inventory = tools.write_inventory(tmp_path / "hosts.yaml", hermes=host)
        result = tools.attempt("ansible-playbook", "-i", inventory, playbook, *options, env=env)
        result.text = " ".join(result.output.split())
        return result

    return play


def test_the_check_of_a_fresh_host_has_one_line_for_each_thing(play):
    result = play("--check", "--diff", **EVERYTHING)
    assert result.returncode == 0, result.output
    lines = result.stdout.splitlines()
    for line in (
        *(
            f"install {name}"
            for name in ("curl", "nodejs", "docker.io", "nftables", "openssh-client", "openssh-server")
        ),
        *("install opencode from npm", "install Hermes 0.19.0", "add the cron job brain-sync", "start the gateway"),
        "write /etc/systemd/system/hermes-egress.service",
    ):
        assert lines.count(line) == 1, line
    assert ("record" in result.stdout, "install git" in result.stdout) == (False, False)
    assert "value-of-" not in play("--check", "-vvv", **EVERYTHING).output


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], roles.NAMES),
        (["--tags=access"], ["preflight", "backup", "access"]),
        (["--tags=backup"], ["preflight", "backup"]),
        (["--skip-tags=base,access"], [name for name in roles.NAMES if name not in ("base", "access")]),
    ],
)
def test_the_chosen_roles_are_queued_in_their_order(play, options, expected):
    result = play("--check", *options)
    assert result.returncode == 0, result.output
    ran = re.findall(r"^TASK \[hermes_host\.agent\.(\w+) : (.*)\]", result.stdout, re.MULTILINE)
    assert list(dict(ran)) == expected
    assert ("add the cron job" in result.text, "make the agent" in result.text) == (False, "access" in expected)


def test_a_play_with_check_mode_installs_no_python(play, tmp_path):
    play(tasks=[{"debug": {}}], keywords={"check_mode": True})
    assert re.findall(r" - (true|false)\b", (tmp_path / "ssh.log").read_text()) == ["true"]


def test_a_plays_proxy_reaches_the_install_of_python(play, tmp_path):
    play("--check", tasks=[{"debug": {}}], keywords={"environment": {"http_proxy": "http://192.0.2.1:3128"}})
    assert re.search(r"env http_proxy=http://192.0.2.1:3128 +/bin/sh", (tmp_path / "ssh.log").read_text())


def test_a_secret_is_looked_up_once_and_lies_in_no_file(play, tmp_path):
    lookup = f"{{{{ lookup('pipe', 'echo >> {tmp_path}/lookups; echo value-of-a-key') }}}}"
    queued = f"{tmp_path}/local/*/hermes-host-*"
    search = {"shell": f"ls {queued} && ! grep value-of- {queued}", "delegate_to": "localhost", "check_mode": False}
    own = [{"hermes_host.agent.packages": {"id": "a", "names": ["jq"]}}, search]
    secrets = with_secrets() | {"OPENROUTER_API_KEY": lookup}
    result = play("--check", tasks=own, env={"ANSIBLE_LOCAL_TEMP": tmp_path / "local"}, secrets=secrets)
    assert (result.returncode, (tmp_path / "lookups").read_text()) == (0, "\n"), result.output


@pytest.mark.parametrize("role", ["base", "cron", "verify"])
def test_a_missing_preflight_is_a_clear_error(play, role):
    result = play("--skip-tags", "preflight", "--tags", role)
    assert (result.returncode, "Do not skip the tag preflight" in result.text) == (2, True), result.output


def test_the_cached_facts_of_an_earlier_run_do_not_stand_in_for_preflight(play, tmp_path):
    cache = {"ANSIBLE_CACHE_PLUGIN": "jsonfile", "ANSIBLE_CACHE_PLUGIN_CONNECTION": tmp_path / "cache"}
    assert play("--check", "--tags", "base", env=cache).returncode == 0
    assert [path for path in (tmp_path / "cache").glob("*") if "value-of-" in path.read_text()] == []
    assert "Do not skip the tag preflight" in play("--check", "--skip-tags", "preflight", env=cache).text


def test_mistakes_in_a_task_of_ones_own_are_named(play):
    mistakes = [
        ("packages", {"id": "mine", "names": ["htop"]}, "install htop"),
        ("packages", {"id": "mine", "names": ["jq"]}, "has used packages.own-mine with other arguments"),
        ("packages", {"id": "a", "name": "jq"}, "packages.name: is not known"),
        ("packages", {"names": ["jq"]}, "packages.id: is missing"),
        ("packages", {"id": "a", "names": "jq"}, "packages.names: must be a list"),
        ("packages", {"id": "../a", "names": []}, "may hold only small letters"),
        ("packages", {"id": "a", "names": ["-oDebug"]}, "is not the name of a Debian package"),
        ("files", {"id": "a", "content": {"/etc/../a": "a"}}, "is not a plain absolute path"),
        ("files", {"id": "a", "content": {"/home/hermes/a": "a"}}, "is in the agent's home"),
        ("links", {"id": "a", "commands": {"../a": "/a"}}, "is not the name of a command"),
        ("links", {"id": "a", "commands": {"a": "a"}}, "is not an absolute path"),
        ("units", {"id": "a", "content": {"../a.service": "a"}}, "is no unit and no drop-in"),
        ("units", {"id": "a", "content": {}, "started": ["a.timer"]}, "is not in content"),
        ("resources", {"list": [{"name": "A", "npm": {"id": "releases", "packages": {}}}]}, "must be npm, or begin"),
        ("resources", {"list": [{"name": "A", "record": {"id": "mine", "value": {}}}]}, "is no part of the desired"),
        ("resources", {"list": [{"name": "A", "pakages": {}}]}, "A: needs a name, and exactly one of: action_log,"),
        (
            "resources",
            {"list": [{"name": "A", "alerts": {"urls": ["B"], "metrics": False, "packages": []}}]},
            "secret B",
        ),
    ]
    own = [{f"hermes_host.agent.{module}": arguments, "ignore_errors": True} for module, arguments, _ in mistakes]
    own.append({"hermes_host.agent.packages": {"id": "b", "names": ["{{ item }}"]}, "loop": ["htop", "jq"]})
    result = play("--check", "--diff", tasks=own)
    assert "cannot run in a loop" in result.text
    assert [message for *_, message in mistakes if message not in result.text.replace("''", "'")] == [], result.output


@pytest.mark.parametrize(
    ("declared", "has_a_browser"),
    [
        ({}, False),
        ({"mcp_servers": {"context7": {}, "playwright": {"url": "https://browser.example/mcp"}}}, False),
        ({"tools": {"pip": ["chromadb"]}}, False),
        ({"tools": {"browser": True}}, True),
        ({"tools": {"packages": ["firefox-esr"]}}, True),
        ({"tools": {"npm": ["puppeteer-core"]}}, True),
        ({"mcp_servers": {"playwright": {}}}, True),
        ({"mcp_servers": {"mine": {"command": "npx", "args": ["chrome-devtools-mcp"]}}}, True),
    ],
)
def test_only_a_host_with_a_browser_lets_the_gateway_make_namespaces(declared, has_a_browser):
    unit = roles.tasks_of(desired(**declared), "gateway")["units.gateway"].content["hermes-gateway.service"]
    assert ("RestrictNamespaces=yes" not in unit, " chroot\n" in unit) == (has_a_browser, has_a_browser)
