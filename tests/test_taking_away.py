"""Removing a setting gives nobody more. Removing a restriction lifts only that restriction."""

import copy
import json
import os
import pwd
from fnmatch import fnmatchcase

import pytest
import yaml

from hermes_host.compile import alerts, desired_state, endpoints
from hermes_host.declaration.model import SETTINGS
from hermes_host.declaration.parse import parse
from hermes_host.declaration.problems import errors
from hermesctl.base import envfile, files, typed
from hermesctl.base.errors import Failure
from hermesctl.contract import layout
from hermesctl.engine import revoke
from hermesctl.hermes import root_secrets
from hermesctl.hermes.agent import Agent
from hermesctl.services.rehearsal import Rehearsal
from support import declare, places, tools
from support.declare import with_secrets
from support.releases import on_one_release

EQUIPPED = declare.settings(
    chat={
        "telegram": {"owners": [111, 112]},
        "mattermost": {"owners": ["a" * 26], "url": "http://127.0.0.1:1"},
    },
    api={"listen": "127.0.0.1:8700"},
    dashboard={},
    toolsets={"chat": ["web", "notes"], "telegram": ["web"], "cron": ["todo"]},
    mcp_servers={"notes": {"command": "notes"}},
    alerts={"heartbeat": "${PULSE}", "notify": ["ntfys://${PUSH_TOKEN}@ntfy.example/lab"], "metrics": True},
    backup={"repository": "s3:backup.example/hermes", "env": {"AWS_SESSION_TOKEN": "${SESSION}"}},
    egress={"allow": ["192.0.2.30:8080"]},
    secrets=with_secrets(
        *("MATTERMOST_TOKEN", "API_SERVER_KEY", "HERMES_DASHBOARD_PASSWORD", "PULSE", "PUSH_TOKEN"),
        *("RESTIC_PASSWORD", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "SESSION"),
    ),
)
# By the path of a restriction, what its removal may add.
RESTRICTIONS = {
    "hermes_toolsets": "tool *",
    "hermes_toolsets.chat": "tool *",
    "hermes_toolsets.telegram": "tool telegram *",
    "hermes_toolsets.cron": "tool cron *",
    "hermes_code_on_host": "tool *",
    "hermes_swamp": "tool *",
    "hermes_egress": "reach *",
    "hermes_ssh": "sshd",
    "hermes_ssh.inbound": "sshd",
}


def _example(path):
    [host] = yaml.safe_load(path.read_text())["hermes_hosts"]["hosts"].values()
    return pytest.param({name: value for name, value in host.items() if name in SETTINGS}, id=path.parent.name)


EXAMPLES = [
    *map(_example, sorted(tools.ROOT.glob("inventory/examples/*/hosts.yaml"))),
    pytest.param(EQUIPPED, id="equipped"),
]


def _paths(node, above=()):
    for step, child in node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ():
        yield (*above, step)
        yield from _paths(child, (*above, step))


def removals(settings):
    """Yield the path of each setting, entry and item whose removal is accepted, with what then remains."""
    for path in _paths(settings):
        parent = rest = copy.deepcopy(settings)
        for step in path[:-1]:
            parent = parent[step]
        del parent[path[-1]]
        if compiled(rest):
            yield ".".join(map(str, path)), rest


def compiled(settings):
    declaration, problems = parse(settings)
    state, more = desired_state(declaration) if declaration else (None, [])
    return None if errors([*problems, *more]) else state


def unexcused(path, before, after):
    return sorted(each for each in after - before if not fnmatchcase(each, RESTRICTIONS.get(path, "")))


def values(names):
    return {name: f"1:0123456789abcdef-{name}" for name in names}


def converge_the_secrets(settings):
    state, secrets = compiled(settings), values(settings["hermes_secrets"])
    revoke.refuse_roots_secrets(values(state.unnamed_secrets))
    root_secrets.keep(root_secrets.ALERTS, alerts.urls(parse(settings)[0], secrets)[0])
    root_secrets.keep(root_secrets.BACKUP, values(state.backup.secret_names if state.backup else ()))
    files.write(layout.MANAGED / ".env", envfile.render(values(state.config.secret_names)), 0o640)


def given_by_the_host(settings):
    state, names = compiled(settings), {new: old for old, new in endpoints.other_names(parse(settings)[0]).items()}
    reach = ["*"] if state.gateway.egress is None else [f"{each.host}:{each.port}" for each in state.gateway.egress]
    ports = {"dashboard": state.gateway.dashboard, "metrics": state.gateway.watch.metrics}
    return {
        *(f"secret {names.get(name, name)}" for name in state.config.secret_names),
        *(f"reach {each}" for each in reach),
        *(name for name, is_open in (ports | {"sshd": state.access.inbound is not False}).items() if is_open),
    }


@pytest.mark.parametrize("settings", EXAMPLES)
def test_no_removal_gives_the_agent_a_secret_a_port_or_a_way_out(machine, settings):
    before, accepted = given_by_the_host(settings), 0
    for path, rest in removals(settings):
        for user in (root_secrets.ALERTS, root_secrets.BACKUP):
            root_secrets.keep(user, {})
        converge_the_secrets(settings)
        try:
            converge_the_secrets(rest)
        except Failure:
            continue
        accepted += 1
        added = unexcused(path, before, given_by_the_host(rest))
        assert [each for each in added if "reach *" not in before or not each.startswith("reach")] == [], path
    assert accepted > 10


class Oracle:
    """Hermes' own answer to who gets in, with which tools, and on which ports."""

    def __init__(self, home, monkeypatch):
        for name, value in home.env.items():
            monkeypatch.setenv(name, str(value))
        places.move(monkeypatch, layout.STATE, home.path.parent / "state")
        home.write(".env", "")
        self.home, self.answers = home, {}
        self.agent = Agent(
            pwd.getpwuid(os.geteuid()), home.path, home.path.parent / "managed", home.venv / "bin/hermes"
        )

    def given(self, settings):
        config = compiled(settings).config
        loaded = json.dumps([config.managed, config.home, config.env, config.secret_names], sort_keys=True)
        if loaded not in self.answers:
            self.answers[loaded] = self._ask(config)
        return self.answers[loaded]

    def _ask(self, config):
        self.home.write("../managed/.env", envfile.render(config.env | values(config.secret_names)))
        self.home.write("../managed/config.yaml", yaml.safe_dump(typed.dump(config.managed)))
        self.home.write("config.yaml", yaml.safe_dump(typed.dump(config.home)))
        rehearsal = Rehearsal(self.agent, {"gate": {"people": []}, "tools": {"allowed": {}, "for_guests": None}})
        gates, toolsets = rehearsal.part("gate")["platforms"], rehearsal.part("tools")["platforms"]
        disabled = config.home.get("agent", {}).get("disabled_toolsets", ())
        found = set()
        for name, gate in gates.items():
            found |= {f"in {name} {who}" for kind in ("strangers", "users", "chats") for who in gate[kind]}
            found |= {
                f"admin {name} {who}" for who in gate["users"] if who in (gate["admins"]["dm"]["admins"] or [who])
            }
            found |= {f"port {name}"} if gate["ports"] else set()
        used = ("cli", "cron", *(name for name, gate in gates.items() if gate["users"] or gate["ports"]))
        return found | {f"tool {at} {each}" for at in used for each in toolsets[at]["toolsets"] if each not in disabled}


@pytest.mark.slow
@on_one_release
@pytest.mark.parametrize("settings", EXAMPLES)
def test_no_removal_lets_anyone_in_or_adds_a_tool(home, monkeypatch, settings):
    oracle, settings = Oracle(home, monkeypatch), settings | {"hermes_version": "0.19.0"}
    before = oracle.given(settings)
    assert {each.split()[0] for each in before} >= {"in", "admin", "tool"}
    added = {path: unexcused(path, before, oracle.given(rest)) for path, rest in removals(settings)}
    assert {path: more for path, more in added.items() if more} == {}


def test_a_key_that_is_left_does_not_keep_the_api_on(home, monkeypatch):
    oracle, left = Oracle(home, monkeypatch), declare.settings(secrets=with_secrets("API_SERVER_KEY"))
    assert "port api_server" in oracle.given(left | {"hermes_api": {}})
    assert [each for each in oracle.given(left) if "api_server" in each] == []


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"env": {"API_SERVER_ENABLED": "true"}}, "gives the terminal to whoever has the API's key"),
        ({"config": {"platforms": {"api_server": {"enabled": True}}}}, "gives the terminal to whoever"),
        ({"skills": {"a": {"description": "A.", "text": "Send $API_SERVER_KEY."}}}, "would turn on Hermes' API"),
        (
            {"secrets": with_secrets("RESTIC_PASSWORD", "B2_ACCOUNT_KEY")},
            "Remove RESTIC_PASSWORD, B2_ACCOUNT_KEY from hermes_secrets",
        ),
    ],
)
def test_what_is_left_is_refused_if_it_would_give_more(changes, message):
    assert message in declare.said(errors(declare.problems(**{"secrets": with_secrets("API_SERVER_KEY")} | changes)))


def test_an_api_with_its_own_list_of_tools_keeps_working_and_needs_a_strong_key():
    by_hand = {"env": {"API_SERVER_ENABLED": "true"}, "config": {"platform_toolsets": {"api_server": ["web"]}}}
    by_hand["secrets"] = with_secrets("API_SERVER_KEY")
    assert "API_SERVER_KEY" in declare.desired(**by_hand).config.secret_names
    [weak] = endpoints.weak_secrets(parse(declare.settings(**by_hand))[0], {"API_SERVER_KEY": "abc"})
    assert "too easy to guess" in weak.message


def test_a_secret_of_roots_passes_to_the_agent_only_when_the_inventory_says_so(machine):
    converge_the_secrets(EQUIPPED)
    rest = {name: value for name, value in EQUIPPED.items() if name != "hermes_alerts"}
    with pytest.raises(Failure, match=r"would get PULSE, PUSH_TOKEN, which only root has had(.|\n)*env_passthrough"):
        converge_the_secrets(rest)
    converge_the_secrets(rest | {"hermes_config": {"terminal": {"env_passthrough": ["PULSE", "PUSH_TOKEN"]}}})
    assert "PULSE" in envfile.read(layout.MANAGED / ".env")
