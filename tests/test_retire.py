"""`retire`: nothing is lost unasked, nothing of another's is removed, and each step can be repeated."""

import json
import os
import sqlite3
from dataclasses import asdict
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from fakepve import pytest_plugin

from hermes_host import cli
from hermes_host.commands import retire as workstation
from hermes_host.inventory import fleet
from hermes_host.proxmox import cluster as api
from hermes_host.proxmox import tofu
from hermes_host.proxmox.removal import Removal
from hermesctl.base import files, typed
from hermesctl.base.errors import Failure
from hermesctl.base.run import Run
from hermesctl.commands import retire, stop
from hermesctl.contract import desired, layout, tasks
from hermesctl.contract.retirement import Credential, Report
from hermesctl.engine import uninstall
from hermesctl.hermes import applied, declared, host_name, records, stopped
from hermesctl.resources import sshd
from hermesctl.services import action_journal
from hermesctl.services.backup import fetch, folder, snapshots, state, take
from support import brain, declare, fixtures, releases, tools
from support.backed_up import backed_up_host, installed_restic  # noqa: F401
from support.cluster import SECRET, TOKEN, Cluster
from support.running import use_release

MAC = "BC:24:11:00:02:09"
VALUE = "-".join(["never", "shown", "4f1c9a"])


@pytest.fixture
def on_the_host(machine, monkeypatch, capsys):
    def last_words():
        files.write(layout.HERMES_HOME / "last-words", "bye")
        stopped.mark()

    def step(name, *, backs_up=True, is_destroyed=False):
        retire.main(name, "hermes", backs_up=backs_up, is_destroyed=is_destroyed, is_by_ssh=True)
        answer = json.loads(capsys.readouterr().out)
        return asdict(typed.load(Report, answer, "report")) if name == "save" else answer

    layout.STATE.mkdir(parents=True, exist_ok=True)
    monkeypatch.setattr(stop, "stop", last_words)
    monkeypatch.setattr(action_journal, "JOURNALS", machine.root / "var/log/journal")
    return step


@releases.on_one_release
def test_the_checked_backup_has_the_agents_last_write_and_each_gap_is_reported(host, on_the_host, monkeypatch):
    monkeypatch.setattr(layout, "PATH", os.environ["PATH"])
    monkeypatch.setattr(folder, "is_lost_with_the_host", lambda path: path.is_relative_to(host.machine.root))
    tools.run("git", "init", "-q", "--bare", "--initial-branch=main", remote := host.machine.root / "brain.git")
    (clone := brain.Clone(layout.HOME / "brain", remote)).push(brain.MEMORY, "one\n")
    declared.keep(desired.Brain(path=str(clone.path), repo=str(remote), repos={}), Run())
    clone.write(brain.MEMORY, "two\n")
    report = on_the_host("save")
    assert (report["unsaved"], "restored it as a check" in report["saved"][-1]) == ([], True)
    assert any(name.endswith("/last-words") for name in host.names())
    assert tools.run("git", "-C", remote, "show", f"main:{brain.MEMORY}") == "two\n"

    files.write(layout.HERMES_HOME / ".env", f"WIKI_TOKEN={VALUE}\n")
    clone.write("leak.md", VALUE)
    (layout.HERMES_HOME / "notes").symlink_to("/usr")
    unsaved = "\n".join(on_the_host("save", is_destroyed=True)["unsaved"])
    for cause in ("Not committed", "notes leads to", "The brain's repository is in", "of the backups is in"):
        assert cause in unsaved

    host.repository.rename(host.repository.with_name("gone"))
    assert "The backup failed" in str(on_the_host("save")["unsaved"])
    assert "The backup failed" not in str(on_the_host("save", backs_up=False)["unsaved"])


@releases.on_one_release
def test_the_home_that_was_left_continues_its_backups_unless_another_host_has(host, on_the_host):
    def up_again():
        use_release(interpreter=interpreter)
        host.open()
        return "backup.waiting" in host.findings()

    interpreter = records.installed_release().interpreter
    host.chat()
    on_the_host("save")
    [last] = host.ids()
    history = sqlite3.connect(layout.HERMES_HOME / "state.db")
    history.executescript("DROP TABLE IF EXISTS async_delegations; CREATE TABLE async_delegations AS SELECT 'cut off'")
    assert "cut off" not in str(on_the_host("finish"))
    assert history.execute("SELECT * FROM async_delegations").fetchall() == [], "a later `up` would resume it"
    history.executescript("DROP TABLE async_delegations").connection.close()  # Hermes makes its own again
    assert (state.read().lineage, up_again(), "backup.late" in host.findings()) == ("", False, False)
    host.chat()
    assert host.take() == host.default()
    fetch.check(host.agent)
    snapshots.forget(take.repository(), state.read())
    assert last in host.ids(), "only that snapshot has the old action log"

    files.remove_record(layout.BACKUP_STATE)  # the note in the home is now older than the last snapshot
    assert up_again()


def test_what_the_agent_has_scheduled_is_set_aside_and_the_owners_service_is_named(machine, on_the_host, monkeypatch):
    name, aside = machine.agent.user.pw_name, layout.HOME / "crontab.retired"
    monkeypatch.setattr(uninstall.shutil, "which", lambda program: program in ("crontab", "atq"))
    files.write(aside, "@daily earlier\n")
    machine.facts |= {
        "crontab -l": "@daily later\n",
        "atq": f"7\tSun Jan  3 18:51:00 2027 a {name}\n8\tSun Jan  3 18:51:00 2027 a another\n",
        "at -c 7": f'KEY=two"\n"{VALUE}; export KEY\nonce\n',
        "systemctl show --all": f"Id=mine.service\nUser={name}\n\nId=roots.service\nUser=\n",
    }
    for _ in range(2):
        staying = str(on_the_host("finish"))
        assert aside.read_text() == "@daily earlier\n@daily later\nonce\n"
    assert ("crontab.retired" in staying, "mine.service" in staying, "roots" in staying) == (True, True, False)
    order = [
        machine.commands.index(each) for each in (f"crontab -r -u {name}", "atrm 7", f"usermod --expiredate= {name}")
    ]
    assert order == sorted(order)


def test_a_broken_hermes_is_removed_and_its_unfinished_work_is_named(on_the_host, monkeypatch):
    def broken(_):
        raise Failure("Hermes does not start.")

    use_release()
    stopped.mark()
    monkeypatch.setattr(stop, "drop_what_was_cut_off", broken)
    assert "may resume in that home: Hermes does not start." in str(on_the_host("finish"))
    assert not records.is_installed()


def test_a_host_without_backups_is_not_stopped_and_a_started_one_is_not_removed(on_the_host):
    assert "not installed" in on_the_host("save", is_destroyed=True)["unsaved"][0]
    use_release()
    report = on_the_host("save")
    assert ("It has no backups" in report["unsaved"][0], report["is_stopped"], stopped.since()) == (True, False, 0)
    with pytest.raises(Failure, match="was started meanwhile"):
        on_the_host("finish")
    host_name.keep("neighbour")
    with pytest.raises(Failure, match="leads to the host neighbour"):
        on_the_host("save", backs_up=False)
    assert stopped.since() == 0


def test_the_agents_own_credentials_are_named_without_their_values(on_the_host):
    home, login = layout.HERMES_HOME, {"auth_type": "oauth", "access_token": VALUE}
    files.write(home / ".env", f"WIKI_TOKEN={VALUE}\nMY_MODEL=plain\n")
    files.write(home / "config.yaml", f"model: {{api_key: {VALUE}}}\n")
    files.write(home / "mcp-tokens/wiki.json", VALUE)
    pools = {"nous": [login | {"id": "a1"}], "zai": [{"id": "b2", "source": "env:GLM_API_KEY"}]}
    files.write_json(home / "auth.json", {"providers": {"openai-codex": {"tokens": login}}, "credential_pool": pools})
    report = on_the_host("save")
    named = [(each["name"], each["provider"]) for each in report["own"]]
    logins = [("the login", "openai-codex"), ("the login a1", "nous"), ("a login", "")]
    assert (named, VALUE in str(report)) == ([("WIKI_TOKEN", ""), ("model.api_key", ""), *logins], False)
    files.write(home / "config.yaml", "a: [")
    report = on_the_host("save")
    assert ("config.yaml" in report["unread"][0], len(report["own"])) == (True, 4)
    more = {
        ".hermes/profiles/p/.env": f"WIKI_TOKEN={VALUE}",
        ".netrc": VALUE,
        ".ssh/own": "-----BEGIN PRIVATE" + " KEY-----",
    }
    for name, text in more.items():
        files.write(layout.HOME / name, text)
    assert {each["file"] for each in on_the_host("save")["own"]} > {str(layout.HOME / name) for name in more}


@pytest.mark.parametrize(
    ("address", "is_here"),
    [
        ("git@127.0.0.1:brain.git", True),
        ("ssh://git@[::1]:2222/brain.git", True),
        ("rest:http://lab:a%40b@localhost:8000/lab", True),
        ("sftp:me@127.0.0.1:/backups", True),
        ("s3:127.0.0.1:9000/bucket", True),
        ("file:///run/brain.git", True),
        ("rest:https://192.0.2.4/me@127.0.0.1", False),
        ("git@192.0.2.4:brain.git", False),
    ],
)
def test_a_repository_on_the_host_itself_is_known(root, address, is_here):
    with fixtures.own_network():
        assert retire.is_on_this_host(address) is is_here


def test_a_machine_has_its_earlier_files_again_also_after_a_run_that_was_cut_short(machine, on_the_host):
    owners = [layout.OPT / "older/file", layout.UNITS / "hermes-gateway.service.d/own.conf", layout.BIN / "tool"]
    for path in (*owners, layout.DAILY_UPDATES.with_name("01own"), machine.root / "etc/ssh/sshd_config"):
        files.write(path, "the owner's")
    machine.apply(tasks.Files(id="own-mine", content={str(machine.root / "etc/mine"): "mine"}))

    def outside_the_home():
        kept = (layout.HOME, layout.RUN, layout.STATE, files.backup_copy(layout.STATE / "any").parent)
        found = machine.snapshot().items()
        return {path: text for path, text in found if text is not False and not any(map(path.is_relative_to, kept))}

    before = outside_the_home()
    machine.facts |= {"dpkg-query": "installed nftables \n", "systemctl show": "active enabled"}
    for task in (
        tasks.Files(id="ssh", content={str(machine.root / "etc/ssh/ours"): "ours"}),
        tasks.Links(id="base", commands={"hermes": str(layout.BIN / "tool")}),
        tasks.Units(id="gateway", content={layout.UNIT: "a", "hermes-audit.timer": "b", "nft.service.d/a.conf": "c"}),
        tasks.System(timezone="", security_updates=True),
        tasks.Egress(allow=[], packages=["nftables"]),
        tasks.ActionLog(days=90),
    ):
        machine.apply(task)
    files.write_record(layout.PACKAGE_LEDGER, {"wanted": {"egress": ["nftables"]}, "ours": ["nftables"]})
    for path in (layout.MANAGED / ".env", layout.PLUGINS / "a/b", action_journal.JOURNALS / "1.hermes-actions/a"):
        files.write(path, VALUE)
    files.link(link := layout.HERMES_HOME / "plugins/a", layout.PLUGINS / "a")
    use_release()
    assert on_the_host("save", backs_up=False)["packages"] == ["nftables"]

    machine.facts["nft --file"] = 1
    with pytest.raises(Failure, match="nftables refuses"):
        on_the_host("finish")
    del machine.facts["nft --file"]
    assert on_the_host("save")["unsaved"] == []
    staying = machine.plain("\n".join(on_the_host("finish")))
    assert (outside_the_home(), link.is_symlink(), applied.on_record(), stopped.since()) == (before, False, [], 0)
    for what in ("task files.mine", "/opt/hermes/older", "hermes-gateway.service.d"):
        assert what in staying
    assert [line for line in machine.commands if line.startswith("apt")] == []
    assert (layout.HERMES_HOME / "last-words").exists()


def test_a_repository_in_a_folder_of_ours_is_not_deleted(machine):
    with pytest.raises(Failure, match="would be deleted"):
        uninstall.require_only_our_own([layout.RESTIC_CACHE / "repository"])


@pytest.mark.parametrize(("options", "stays"), [("", False), ('command="false" ', True), ("# ", True)])
def test_the_list_of_keys_stays_if_the_owner_may_need_it(machine, on_the_host, monkeypatch, options, stays):
    tools.run("ssh-keygen", "-qt", "ed25519", "-N", "", "-f", machine.root / "key")
    key, used = (machine.root / "key.pub").read_text(), tools.run("ssh-keygen", "-lf", machine.root / "key").split()[1]
    machine.apply(tasks.Sshd(inbound=[key.strip()], settings="# ours\n"))
    machine.facts["journalctl"] = f"Accepted publickey for ops from 192.0.2.7 port 1 ssh2: ED25519 {used}"
    monkeypatch.setattr(sshd.pwd, "getpwnam", {"ops": machine.agent.user}.get)
    files.write(layout.HOME / ".ssh/authorized_keys", options + key)
    said = "no other way to log in" in str(on_the_host("finish"))
    assert (said, layout.SSHD_CONFIG.exists(), layout.AUTHORIZED_KEYS.exists()) == (stays, stays, stays)


def test_the_list_says_where_to_revoke_and_only_a_yes_removes(tmp_path, monkeypatch):
    names = ("OPENROUTER_API_KEY", "TELEGRAM_BOT_TOKEN", "WIKI_KEY", "PUSH", "RESTIC_PASSWORD")
    settings = declare.settings(
        secrets=dict.fromkeys(names, VALUE),
        brain={"repo": "ssh://git@forge.example/me/brain.git"},
        backup={"repository": "rest:https://backup.example/lab"},
        alerts={"heartbeat": "https://monitor.example/${PUSH}"},
        files={".lab/token": {"content": "text"}},
        mcp_servers={"wiki": {"url": "https://wiki.example/mcp", "headers": {"Authorization": "Bearer ${WIKI_KEY}"}}},
    )
    inventory = tools.write_inventory(tmp_path / "hosts.yaml", hermes=settings)
    with inventory.open("a") as text:
        text.write("pve_nodes: {hosts: {corvus: {pve_grant: {key: ssh-ed25519 AAAA hermes}}}}\n")
    own = [Credential("the login", "auth.json", "nous"), Credential("\x1b[2JKEY", ".env")]
    report, steps = Report(is_stopped=True, declared=["DROPPED_KEY"], own=own, public_key="ssh-ed25519 AAAA"), []
    answers = {"save": lambda: json.dumps(typed.dump(report)), "finish": lambda: "[]"}
    monkeypatch.setattr(workstation, "_on", lambda _, step, __: steps.append(step) or answers[step]())
    monkeypatch.setattr(workstation, "_shell", lambda *_: "there")

    def run(*options, **more):
        steps.clear()
        return CliRunner().invoke(cli.main, ["retire", "hermes", "-i", str(inventory), *options], **more)

    for name in ("", "all", "hermes_hosts", "herm*"):
        assert (CliRunner().invoke(cli.main, ["retire", name, "-i", str(inventory), "--yes"]).exit_code, steps) == (
            2,
            [],
        )
    unasked = run()
    assert (unasked.exit_code, steps, "stays stopped. To start it" in unasked.stderr) == (1, ["save"], True)
    for line in (
        *("OPENROUTER_API_KEY: in your account with openrouter", "@BotFather", "behind hermes_mcp_servers.wiki"),
        *("DROPPED_KEY", "the login in auth.json: in your account with nous", "hermes_alerts.heartbeat"),
        *("ssh-ed25519 AAAA", "forge.example/me/brain.git", "pve_grant on corvus", "Keep RESTIC_PASSWORD"),
        "any that ~/.lab/token has held",
    ):
        assert line in unasked.stdout
    assert [each for each in (VALUE, "\x1b", "RESTIC_PASSWORD:") if each in unasked.output] == []
    monkeypatch.setattr(workstation, "sys", SimpleNamespace(stdin=SimpleNamespace(isatty=lambda: True)))
    for typed_in, status, taken in (("n\n", 1, ["save"]), ("", 1, ["save"]), ("y\n", 0, ["save", "finish"])):
        assert (run(input=typed_in).exit_code, steps) == (status, taken)
    report.unsaved.append("The backup failed.")
    assert (run("--yes").exit_code, steps) == (1, ["save"])
    said = run("--yes", "--without-backup").stdout
    assert ("Warning: The backup failed." in said, "lose the action log" in said, steps[-1]) == (True, True, "finish")


@pytest.fixture
def guest(tmp_path, monkeypatch, _fakepve_pki, fakepve_cafile):
    """Container 209 and its job, with the part of OpenTofu's state that tells it from others."""
    pve = (serving := pytest_plugin._Serving(Cluster(), *_fakepve_pki)).pve
    pve.add_ct(209, name="hermes", node="corvus")
    pve.ct(209).config |= {"net0": f"name=eth0,hwaddr={MAC}", "protection": 1}
    pve.jobs["hermes-209"] = {"id": "hermes-209", "vmid": "209"}
    monkeypatch.setenv("PROXMOX_VE_ENDPOINT", pve.url)
    monkeypatch.setenv("PROXMOX_VE_API_TOKEN", f"{TOKEN}={SECRET}")
    lxc = {"node": "corvus", "vmid": 209, "ip": "dhcp", "backup_storage": "local"}
    host = fleet.one((tools.write_inventory(tmp_path / "hosts.yaml", hermes=declare.settings() | {"lxc": lxc}),), None)

    def find(name="hermes", vmid=209, mac=MAC):
        values = {"id": str(vmid), "network_interface": [{"mac_address": mac}]}
        state = {tofu.Addresses(name).container: {"type": tofu.CONTAINER, "values": values}}
        workspace = SimpleNamespace(state=lambda: state, shown=lambda *words: " ".join(words))
        return Removal(api.connect_with(fakepve_cafile), host, host.lxc, workspace)

    yield SimpleNamespace(pve=pve, find=find)
    serving.stop()


def test_a_guest_that_may_be_anothers_is_refused(guest):
    for known, why in (
        ({"name": "other"}, "not in OpenTofu's state as hermes"),
        ({"vmid": 208}, "but hermes is container 208"),
        ({"mac": "BC:24:11:FF:FF:FF"}, "another MAC address"),
    ):
        with pytest.raises(Failure, match=why):
            guest.find(**known)
    guest.pve.take_all_rights()
    with pytest.raises(Failure, match="hidden from the token"):
        guest.find()
    guest.pve.pveum(
        f"pveum role add R --privs VM.Audit\npveum acl modify /vms --roles R --users tofu@pve --tokens {TOKEN}"
    )
    with pytest.raises(Failure, match=r"lacks VM\.Allocate"):
        guest.find()


def test_a_guest_that_stays_is_noticed_and_the_job_of_one_that_is_gone_is_deleted(guest, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(Failure, match="still has guest 209"):  # noqa: PT012
        patch.setattr(guest.pve, "_drop", lambda _: None)
        guest.find().destroy()
    guest.pve.cts.clear()
    guest.pve.jobs = {name: {"id": name, "vmid": "209"} for name in ("hermes-209", "own")}
    guest.find().destroy()
    assert list(guest.pve.jobs) == ["own"]
