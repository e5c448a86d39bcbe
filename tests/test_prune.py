"""`up --prune` on the recorded machine, and `diff --exit-code`. The workloads scenario has both on a real host."""

import tarfile
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from hermes_host.cli import main
from hermes_host.commands import playbook, provision
from hermes_host.proxmox import planning
from hermesctl import bridge
from hermesctl.audit import context, undeclared
from hermesctl.base import envfile, files, tree, yamlfile
from hermesctl.base.run import Change, Level, Note
from hermesctl.contract import layout, tasks
from hermesctl.contract.exchange import Reply
from hermesctl.contract.findings import CONVERGE, finding
from hermesctl.hermes import extensions, lock
from hermesctl.services.configuration import proof
from hermesctl.services.releases import upgrade
from support import declare, running, tools

SECRET = "hunter2"  # too short for any masking, so only leaving values out keeps it hidden
ADDED = {
    "mcp_servers": {"own": {"command": "own", "args": [SECRET]}, "off": {"command": "off", "enabled": False}},
    "display": {"skin": "mono", "compact": False},
    "approvals": {"deny": ["rm *"]},
    "command_allowlist": ["recursive delete"],
}
PLUGINS = ["plugins/own/lib/a.py", "hooks/mine/handler.py", "plugins/model-providers/other/__init__.py"]
KEPT = ["memories/MEMORY.md", "skills/own/SKILL.md", "cron/jobs.json", "auth.json", "state.db"]
DROP_IN = f"{layout.UNIT}.d/weak.conf"


class Host:
    def __init__(self, machine):
        self.machine, self.config_file = machine, machine.agent.config_file

    def config(self):
        return yamlfile.read(self.config_file)

    def add(self, settings):
        files.write(self.config_file, yamlfile.dump(tree.merged(self.config(), settings)))

    def up(self, *more, declared=(), **fields):
        settings, fields = running.SHARED | dict(declared), {"prunes": True, "secrets": running.SECRETS} | fields
        listed = (running.configuration(**settings), *more, running.GATEWAY)
        return self.machine.send(*listed, desired=declare.desired(**settings), **fields)

    def audited(self):
        return context.AuditContext(self.machine.agent, None, ())

    def undeclared(self):
        return {each.id for each in undeclared.extras(self.audited())}

    def state(self):
        """Gives all that a prune could touch."""
        snapshot = self.machine.snapshot().items()
        return {path: content for path, content in snapshot if path.is_relative_to(layout.HOME) or ".d/" in str(path)}


@pytest.fixture
def clean(machine, unit, monkeypatch):
    monkeypatch.setattr(context, "Rehearsal", lambda *_, **__: None)
    monkeypatch.setattr(context.AuditContext, "rehearsed", lambda *_: {"defaults": {"display": {"compact": False}}})
    monkeypatch.setattr(upgrade, "is_due", lambda _: False)
    host = Host(machine)
    assert host.up(prunes=False).failure is None
    return host


@pytest.fixture
def host(clean):
    clean.add(ADDED)
    files.write(layout.HERMES_HOME / ".env", f"# mine\nOWN={SECRET}\nTELEGRAM_BOT_TOKEN=rival\n")
    for name in (*PLUGINS, *KEPT):
        files.write(layout.HERMES_HOME / name, "{}")
    (layout.HERMES_HOME / PLUGINS[0]).parent.chmod(0o555)
    files.write(layout.UNITS / DROP_IN, "[Service]\nProtectSystem=no\n")
    return clean


def pruned(reply):
    assert reply.failure is None
    return {what.removeprefix("prune the ") for what in reply.said if what.startswith("prune ")}


def test_it_shows_and_then_removes_what_the_audit_calls_undeclared_and_nothing_else(host):
    assert host.undeclared() == {f"undeclared.{kind}" for kind in ("config", "env", "plugin", "skill", "unit")}
    before, preview = host.state(), host.up(check=True)
    assert (host.state(), host.machine.commands, layout.PRUNED.exists()) == (before, [], False)
    reply = host.up()
    folders = ("plugins/own", "hooks/mine", "plugins/model-providers/other")
    assert (
        pruned(reply)
        == pruned(preview)
        == {
            *("MCP server own", "MCP server off", "setting display.skin", "setting approvals.deny", "variable OWN"),
            *(f"plugin or hook /home/hermes/.hermes/{name}" for name in folders),
            f"drop-in /etc/systemd/system/{DROP_IN}",
        }
    )
    assert SECRET not in repr([preview, reply])
    assert host.undeclared() == {"undeclared.skill"}
    assert (host.config()["command_allowlist"], (layout.HERMES_HOME / ".env").read_text()) == ([], "# mine\n")
    assert all((layout.HERMES_HOME / name).read_text() == "{}" for name in KEPT)
    assert (layout.HERMES_HOME / extensions.OWN_PROVIDER).is_symlink()
    assert host.up().said == []


def test_an_empty_list_counts_where_it_takes_something_away():
    config = {"platform_toolsets": {"telegram": []}, "full": [], "empty": [], "unknown": []}
    found = undeclared.settings(config, {}, {"full": ["a"], "empty": []})
    assert list(found) == [("platform_toolsets", "telegram"), ("full",)]


def test_the_copy_has_all_that_went_and_is_private(host):
    before, reply = host.state(), host.up()
    [copy] = layout.PRUNED.iterdir()
    assert (copy.stat().st_mode & 0o777, str(copy) in str(reply.notes)) == (0o600, True)
    paths = [layout.UNITS / DROP_IN, *(layout.HERMES_HOME / name for name in ("config.yaml", ".env", *PLUGINS))]
    with tarfile.open(copy) as archive:
        assert [archive.extractfile(str(path)[1:]).read() for path in paths] == [before[path] for path in paths]


def test_what_only_the_configuration_removes_is_copied_too(clean):
    files.write(layout.HERMES_HOME / ".env", "TELEGRAM_BOT_TOKEN=rival\n")
    assert pruned(clean.up()) == set()
    assert b"TOKEN=rival" in next(layout.PRUNED.iterdir()).read_bytes()


def test_what_is_approved_or_newly_declared_stays(host):
    undeclared.approve(host.audited(), ["OWN", "mine", "mcp_servers.own"])
    unit = tasks.Units(id="new", content={DROP_IN: "[Service]\nProtectSystem=no\n"})
    gone = pruned(host.up(unit, declared={"config": {"display": {"skin": "mono"}}}))
    assert [
        each for each in gone if "/plugins/" not in each and each not in ("MCP server off", "setting approvals.deny")
    ] == []
    assert (host.config()["display"]["skin"], list(host.config()["mcp_servers"])) == ("mono", ["own"])
    assert (envfile.read(layout.HERMES_HOME / ".env"), (layout.HERMES_HOME / PLUGINS[1]).exists()) == (
        {"OWN": SECRET},
        True,
    )


def test_the_gateway_loses_what_it_may_have_loaded_since_its_start(clean):
    clean.add({"mcp_servers": {"own": {"command": "own"}}})
    clean.up()
    assert [each for each in clean.machine.commands if each in (running.STOP, running.RESTART)] == [
        running.STOP,
        running.RESTART,
    ]


def test_what_may_be_a_restriction_is_named_in_a_warning(host):
    [warning] = [note.text for note in host.up(check=True).notes if note.level is Level.WARNING]
    assert [name in warning for name in ("approvals.deny", "hooks/mine", "display.skin", "MCP")] == [
        True,
        True,
        False,
        False,
    ]


def test_a_failed_run_puts_it_all_back(host):
    host.up(prunes=False)  # which takes away the "Always" and the second token for good
    before = host.state()
    host.machine.facts["systemctl restart broken"] = 1
    reply = host.up(tasks.Units(id="new", content={"broken.service": "[Install]\n"}, started=["broken.service"]))
    assert ("The earlier declaration is back" in reply.failure, "prune the variable OWN" in reply.said) == (True, True)
    [copy] = layout.PRUNED.iterdir()
    assert (host.state(), str(copy) in reply.failure, "pruned is in" in str(reply.notes)) == (before, True, False)
    assert running.RESTART in host.machine.commands


@pytest.mark.parametrize(
    ("provider", "needed"), [("deepseek", "needs DEEPSEEK_API_KEY"), ("mine", "needs the endpoint mine")]
)
def test_a_switched_chain_stays_and_what_it_needs_is_not_pruned_from_under_it(clean, monkeypatch, provider, needed):
    monkeypatch.setattr(bridge, "call", lambda *_: {"variables": {"deepseek": ["DEEPSEEK_API_KEY"]}})
    switched = [{"provider": provider, "model": "other"}]
    clean.add({"fallback_providers": switched, "providers": {"mine": {"base_url": "http://192.0.2.1/v1"}}})
    files.write(layout.HERMES_HOME / ".env", "DEEPSEEK_API_KEY=a\n")
    before, reply = clean.state(), clean.up()
    assert (needed in reply.failure, reply.is_refused, clean.state()) == (True, True, before)
    undeclared.approve(clean.audited(), ["DEEPSEEK_API_KEY" if provider == "deepseek" else "providers.mine"])
    reply = clean.up()
    assert (len(pruned(reply)), clean.config()["fallback_providers"]) == (1, switched)
    assert any(note.is_a_difference for note in reply.notes)


def test_a_drop_in_for_every_service_is_refused(clean):
    files.write(shared := layout.UNITS / "service.d/all.conf", "[Service]\nProtectSystem=no\n")
    assert ("applies to every service" in clean.up().failure, shared.exists()) == (True, True)


def test_a_model_is_proved_without_the_variables_that_are_to_go(host, monkeypatch):
    shown = []
    monkeypatch.setattr(proof.tokens, "prove", lambda *_: None)
    monkeypatch.setattr(proof.probe, "run", lambda *_, **options: shown.append(options["shown"]) or [])
    models = [declare.desired().config.models[0] | {"model": "new"}]
    assert host.up(declared={"models": models}, may_probe=True).failure is None
    assert [each[layout.HERMES_HOME / ".env"] for each in shown] == ["# mine\n"]


def test_a_first_converge_says_that_it_prunes_nothing(host):
    files.remove_record(layout.RELEASE_RECORD)
    assert "a first converge prunes nothing" in str(host.up(check=True).notes)


@pytest.mark.parametrize("check", [True, False])
def test_without_prune_a_restart_names_the_code_that_it_would_load(host, check):
    undeclared.approve(host.audited(), ["mine"])
    [note] = [each.text for each in host.up(prunes=False, check=check).notes if "can load" in each.text]
    assert "approved: the MCP server own, the plugin or hook model-providers, the plugin or hook own." in note
    assert "own" in host.config()["mcp_servers"]
    assert check or "can load" not in str(host.up(prunes=False).notes)  # no restart is due


def test_a_host_that_is_still_changing_is_not_said_to_be_as_declared(clean, monkeypatch):
    assert not any(note.is_a_difference for note in clean.up(check=True).notes)
    monkeypatch.setattr(lock, "is_held", lambda: True)
    assert any(note.is_a_difference for note in clean.up(check=True).notes)


def test_only_the_converge_as_a_fix_says_that_a_converge_mends_a_finding():
    made = [finding("drift", ""), finding("effect.key", "", CONVERGE), finding("drift", "", "Run: hermes-host up")]
    assert [each.is_mended_by_a_converge for each in made] == [True, True, False]


PLANNED = {"host": "two", "action": "update", "what": "the container", "details": [], "reboots": False}


@pytest.mark.parametrize(
    ("second", "planned", "statuses"),
    [
        (Reply(notes=[Note("a chat is pinned", Level.NOTICE)], is_stopped=True), [], (0, 0)),
        (Reply(), [PLANNED], (0, 1)),
        (Reply(changes=[Change("restart the gateway", is_drift=False, restarts=True)]), [], (0, 1)),
        (Reply(is_fresh=True), [], (0, 1)),
        (Reply(audit_failures=[finding("drift", "A file differs.")]), [], (0, 1)),
        (Reply(notes=[Note("another chain", Level.NOTICE, is_a_difference=True)]), [], (0, 1)),
        (Reply(failure="No route to host"), [], (1, 1)),
    ],
)
def test_the_exit_code_is_0_only_if_no_host_differs(monkeypatch, tmp_path, second, planned, statuses):
    inventory = tools.write_inventory(tmp_path / "hosts.yaml", one=declare.settings())
    hosts = [SimpleNamespace(name=name) for name in ("one", "two")]
    monkeypatch.setattr(provision, "_ready", lambda *_: hosts)
    monkeypatch.setattr(planning, "make", lambda *_, **__: planning.Plan(None, planned, {}))
    monkeypatch.setattr(playbook, "run", lambda *_: {"one": Reply(), "two": second})
    results = [CliRunner().invoke(main, ["diff", "-i", str(inventory), *more]) for more in ([], ["--exit-code"])]
    assert ["two: " in each.output for each in results] == [True, True]
    assert tuple(each.exit_code for each in results) == statuses
