"""The audit of a Hermes that was installed by hand. The checks that need a declaration are planted in Molecule."""

import os
import re
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from types import SimpleNamespace

import pytest
import yaml

from hermesctl import audit
from hermesctl.audit import storage
from hermesctl.base import redact, tree
from hermesctl.contract.findings import CATALOGUE
from support import tools
from support.findings import count, expect, notable, note
from support.home import CONFIG, KEYS
from support.releases import on_one_release

ADMINS = {"allow_admin_from": ["1"], "group_allow_admin_from": ["1"]}
SAFE = yaml.safe_load(CONFIG) | {
    "platform_toolsets": {"telegram": ["web", "vision", "clarify", "todo", "skills", "no_mcp"]},
    "platforms": {"telegram": {"enabled": True, "extra": ADMINS}},
    "skills": {"write_approval": True},
    "timezone": "Europe/Berlin",
    "mcp_servers": {"browser": {"command": "true"}},
}
# A test's Hermes is root's, works in a folder that is not empty, and has no gateway.
ALWAYS = ("gateway.absent", "posture.identity", "posture.files")


def ids(findings):
    return {each.partition(":")[0] for each in findings} - set(ALWAYS)


def plant(home, config=None, env=""):
    home.write("config.yaml", yaml.safe_dump(tree.merged(SAFE, config or {})))
    home.write(".env", (home.path / ".env").read_text() + "TELEGRAM_BOT_TOKEN=${LAB_KEY}\n" + env)


def test_a_safe_setup_passes_and_the_audit_changes_nothing(home):
    def snapshot():
        return {path: (path.stat().st_mtime_ns, path.stat().st_mode) for path in home.path.rglob("*")}

    plant(home)
    before = snapshot()
    status, findings = home.audit("--posture guests")
    assert (status, ids(findings), len(findings)) == (0, set(), len(ALWAYS)), findings
    expect(findings, "gateway.absent", "posture.identity", "posture.files")
    printed = tools.run("scripts/hermesctl", "audit", env=home.env)
    assert "tools.effective: telegram: clarify, skills, todo, vision, web\n" in printed
    assert snapshot() == before
    home.write("config.yaml", "a: [\n")
    before = snapshot()
    assert ids(home.audit()[1]) == {"config.syntax"}
    assert snapshot() == before


@on_one_release
def test_the_bug_in_sqlite_is_named_only_for_a_database_in_wal_mode(home):
    def is_named(mode):
        with closing(sqlite3.connect(home.path / "state.db")) as database:
            database.executescript(f"PRAGMA journal_mode = {mode}; CREATE TABLE IF NOT EXISTS a (b)")
        notable(report := tools.attempt("scripts/hermesctl", "audit", "--json", env=home.env).stdout)
        return "database.sqlite" in report

    home.write("../patch/sitecustomize.py", "import sqlite3\nsqlite3.sqlite_version_info = (3, 46, 1)\n")
    home.env["PYTHONPATH"] = home.path.parent / "patch"
    assert (is_named("wal"), is_named("delete")) == (True, False)


@pytest.mark.parametrize("setting", [{"allow_all_users": True}, {"gateway": {"allow_all_users": True}}])
def test_allow_all_users_fails_where_the_release_reads_it(home, release, setting):
    plant(home, setting)
    assert ("posture.open" in ids(home.audit()[1])) == (release != "0.19.0")


def test_providers_are_those_of_the_release_under_any_of_their_names(home, release):
    plant(home, {"fallback_providers": [{"provider": name, "model": "m"} for name in ("google", "meta-ai")]})
    findings = [each for each in home.audit()[1] if not each.startswith(ALWAYS)]
    later = "config.route: meta-ai is not a provider in this release" if release == "0.19.0" else "login.missing: meta"
    expect(findings, "login.missing: gemini needs", later)
    assert len(findings) == 2


def test_the_well_known_recipe_fails(home, release):
    plant(
        home, {"platform_toolsets": {"telegram": '["web"]', "discord": ["web"]}, "skills": {"write_approval": "false"}}
    )
    home.write("config.yaml", home.config_file.read_text().replace("group_allow_admin_from", "groups_allow_admin_from"))
    status, findings = home.audit("--posture guests")
    assert status == 1
    expect(
        findings,
        "config.type: .*skills.write_approval must be true or false",
        "tools.mismatch: discord also gets browser",
        "config.ineffective: platform_toolsets.discord gets every MCP server",
        "config.ineffective: telegram has no group_allow_admin_from",
        "config.ineffective: .*groups_allow_admin_from is not read",
        "posture.admins: On telegram, in channels, everyone",
        "posture.setting: skills.write_approval is off",
    )
    if release == "0.19.0":
        expect(findings, "config.type: .*telegram must be a list", "tools.mismatch: telegram also gets .*terminal")
    else:  # it reads the text as a list, which lacks no_mcp like the other
        expect(findings, "tools.mismatch: telegram also gets browser.$")


def test_toolsets_saved_as_text_are_named_where_they_are_not_read(home, release):
    as_text = {"agent": {"disabled_toolsets": '["web","tts"]'}, "platform_toolsets": {"cli": '["file"]'}}
    home.write("config.yaml", yaml.safe_dump(as_text))
    named = [each for each in home.audit()[1] if re.match("config.type.*_toolsets", each)]
    assert len(named) == (2 if release == "0.19.0" else 0)


def test_faults_in_the_config(home, release):
    faults = {
        "timezone": "Europe/Berln",
        "approvals": {"mode": False},
        "approvals.cron_mode": "deny",
        "disabled_toolsets": ["terminal"],
        "agent": {"disabled_toolsets": ["write_file"], "max_turns": "many"},
        "terminal": {"backend": "docker"},
        "skills": {"inline_shell": True},
        "security": {"allow_private_urls": True},
        "platform_toolsets": {"discrod": []},
        "fallback_providers": [{"provider": "openruoter", "model": "m"}],
        "telegram": {"allow_admin_from": ["2"], "user_allowed_commands": ["yolo"]},
        "model": {"provider": "opencode-go", "base_url": "https://chatgpt.com/backend-api/codex"},
        "fallback_model": {"provider": "deepseek"},
        "mcp_servers": {
            "old": {"command": "no-such-npx", "disabled": True, "exclude": ["a"], "env": {"A_KEY": "literal-secret"}}
        },
    }
    plant(
        home,
        faults,
        env="TERMINAL_ENV=local\nTELEGRAM_ALLOW_ALL_USERS=true\nA=abc #def\nB=${NOPE}\nC=aOTHER_API_KEY=b\n'\n",
    )
    home.write("../managed/.env", "LAB_KEY=other\n")
    home.write("../managed/config.yaml", "a: 1\na: 2\n")
    findings = home.audit("--posture guests")[1]
    is_outranked = release == "0.19.0"  # later, the config wins
    assert any("config.shadowed: TERMINAL_ENV in .env overrides" in each for each in findings) == is_outranked
    expect(
        findings,
        "config.syntax: .*managed/config.yaml:2: a: is a duplicate",
        "config.type: .*agent.max_turns must be a number",
        "effect.timezone: The time zone of cron jobs. In effect: the host's clock. Declared: Europe/Berln",
        "config.shadowed: LAB_KEY differs",
        "effect.platform: .*telegram.*allow_admin_from. In effect",
        "config.ineffective: approvals.cron_mode is not read",
        "config.ineffective: disabled_toolsets is not read",
        "config.ineffective: agent.disabled_toolsets: write_file is no toolset",
        *(f"config.ineffective: mcp_servers.old.{key}" for key in ("disabled", "exclude")),
        *(f"config.route: {text}" for text in ("Hermes skips", "A leftover", "model.base_url is that of openai-codex")),
        *(f"env.mangled: .*{text}" for text in (": A is", ": B is", ": C is", "cannot be read")),
        "mcp.command: mcp_servers.old: no-such-npx",
        "posture.setting: approvals.mode is off",
        "posture.setting: skills.inline_shell",
        "posture.setting: allow_private_urls",
        "config.ineffective: platform_toolsets.discrod is no platform",
        "config.route: openruoter is not",
        "posture.admins: .*guests have yolo",
        "posture.open: TELEGRAM_ALLOW_ALL_USERS",
        "secrets.misplaced: .*mcp_servers.old.env.A_KEY",
    )
    assert "literal-secret" not in str(findings)


def test_faults_in_the_home(home, release):
    plant(home, {"fallback_providers": [{"provider": name, "model": "m"} for name in ("nous", "deepseek")]})
    home.log_in(last_status="exhausted", last_error_reset_at=4102444800)
    jobs = [
        {"name": "late", "next_run_at": "2020-01-01T00:00:00+00:00", "last_status": "error", "deliver": "local"},
        {"name": "lost", "script": "gone.sh", "last_status": "ok", "last_delivery_error": "no"},
        {"name": "stale", "model_snapshot": "old"},
        {"name": "paused", "state": "paused", "last_status": "error"},
    ]
    planted = {
        "cron/jobs.json": {"jobs": jobs},
        "gateway_state.json": {"pid": 1, "gateway_state": "running"},
        "pending/skills/1.json": {},
        "active_profile": "other",
        "state.db": "not a database" * 100,
        "skills/a/SKILL.md": KEYS["LAB_KEY"],
        "../.config/systemd/user/hermes-gateway.service": "ExecStart=hermes gateway run --replace\n",
    }
    for name, content in planted.items():
        home.write(name, content)
    tools.run("git", "init", "-q", home.path / "skills")
    os.utime(home.path / "skills/a/SKILL.md", (0, 0))
    os.chown(home.path / "active_profile", 1, 1)
    (home.path / "auth.json").chmod(0o644)
    (home.path / "SOUL.md").symlink_to("gone")
    findings = home.audit()[1]
    expect(
        findings,
        *("login.missing: nous is not logged in", "login.missing: deepseek needs", "login.exhausted: .*openai-codex"),
        *("cron.failed: The last run of late", "cron.failed: The last delivery of lost", "cron.overdue: late"),
        *(f"cron.unrunnable: {text}" for text in ("late delivers", "The script of lost")),
        *("gateway.down", "gateway.no-linger", "skills.staged", "home.second", "database.corrupt", "brain.unpushed"),
        *("files.owner: .*active_profile", "files.mode: .*auth.json", "link.broken", "secrets.misplaced: .*SKILL.md"),
    )
    assert "paused" not in str(findings)
    assert ("stale was made" in str(findings)) == (release == "0.19.0")


@on_one_release
def test_a_gateway_from_another_home_or_release_or_twice(home, apart, tmp_path):
    @contextmanager
    def gateway(hermes_home):
        """Gives its process id."""
        code = "import os; print(os.getpid(), flush=True); input()"
        become = ("bash", "-c", 'exec -a "$0" /usr/bin/python3 "$@"', tmp_path / "other/bin/python")
        command = [*home.inside, *become, "-c", code, "hermes", "gateway", "run"]
        env = {"HERMES_HOME": hermes_home, "PYTHONHOME": "/usr", "PATH": os.environ["PATH"]}
        with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            yield int(process.stdout.readline())

    with gateway(tmp_path):
        expect(home.audit()[1], "gateway.elsewhere: The gateway's home is")
    with gateway(home.path) as first, gateway(home.path):
        state = {"state": "retrying", "error_message": "The token `1:BAD` was rejected"}
        home.write("gateway_state.json", {"pid": first, "platforms": {"telegram": state}})
        findings = home.audit()[1]
    expect(
        findings, "gateway.duplicate", "gateway.elsewhere: .*other/bin", "gateway.disconnected: telegram is retrying"
    )
    assert "1:BAD" not in str(findings)


def test_deep_calls_models_and_starts_servers(home, scripted):
    plant(
        home,
        {
            "mcp_servers": {
                "good": {"command": "python", "args": [str(tools.ROOT / "tests/support/guest/mcp_server.py")]},
                "browser": {"enabled": False},
                "bad": {"url": "http://127.0.0.1:1/", "connect_timeout": 1},
            }
        },
    )
    home.log_in(valid_for=1)
    scripted.model.script(**{"glm-5.3": {"status": 503, "body": {}}})
    findings = home.audit("--deep")[1]
    expect(findings, "model.probe: glm-5.3 .*unavailable", "model.skipped: gpt-6-luna", "mcp.tools: mcp_servers.bad")
    assert "good" not in str(findings)


def test_a_full_disk_and_a_network_file_system(tmp_path, monkeypatch):
    monkeypatch.setattr("os.statvfs", lambda _: os.statvfs_result((4096, 4096, *[1] * 8)))
    monkeypatch.setattr("pathlib.Path.read_text", lambda *_, **__: f"/dev/a / ext4 rw\nnas:/ {tmp_path} nfs4 rw\n")
    note(found := [each.id for each in storage.disk(SimpleNamespace(home=tmp_path))])
    assert found == ["disk.space", "database.storage"]


def test_a_name_cannot_make_an_alert_attach_a_file_or_call_everyone():
    assert not re.search("MEDIA:|@everyone", redact.for_chat("MEDIA:/etc/passwd @everyone"))


@pytest.mark.parametrize(("has_passed", "counted"), [(True, ["cron.failed", "drift"]), (False, [])])
def test_a_finding_counts_only_if_a_passing_test_got_it_and_expects_it(tmp_path, monkeypatch, has_passed, counted):
    def a_test(found):
        assert ("drift" in found, "files.mode" not in found, "link.broken" in found) == (True, True, True)

    (seen := tmp_path / "seen").touch()
    monkeypatch.setenv("FINDINGS_SEEN", str(seen))
    note(["drift", "files.mode", "soul.size", "cron.failed"])
    count(a_test, {"expected": "cron.failed"}, has_passed=has_passed)
    assert sorted(seen.read_text().split()) == counted


def test_a_finding_that_no_test_expects_fails_the_suite(tmp_path):
    def verdict(seen):
        (tmp_path / "seen").write_text("\n".join(seen))
        env = {"FINDINGS_SEEN": tmp_path / "seen"}
        return tools.attempt("python", "-m", "support.findings", cwd=tools.ROOT / "tests", env=env)

    missing = verdict(CATALOGUE.keys() - {"drift"})
    assert (missing.returncode, missing.stderr.split()[-1], verdict(CATALOGUE).returncode) == (1, "drift", 0)


def test_a_second_process_that_dies_leaves_the_audit_incomplete(machine, monkeypatch):
    def killed(_):
        os.kill(os.getpid(), 9)

    monkeypatch.setattr(audit.declared, "drift", killed)
    monkeypatch.setattr(type(machine.agent), "is_hosted", True)
    [found] = audit.run(machine.agent, checks=[killed], parts=())
    assert (found.id, found.severity, "without a result" in found.message) == ("audit.incomplete", "fail", True)
