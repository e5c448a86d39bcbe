"""What hermes_broker covers and refuses, and what a host is sent."""

import json

import pytest

from hermes_host.commands import overview, queue
from hermes_host.declaration import pins
from hermes_host.declaration.pins import releases
from hermes_host.inventory import fleet
from hermesctl.base import typed
from hermesctl.contract import broker, home_files, tasks
from hermesctl.contract.findings import finding
from hermesctl.contract.lint import unread
from support import declare, roles, tools

LAB = {"provider": "lab", "model": "m", "base_url": "https://gpu.example:8443/v1", "key_env": "LAB_KEY"}


def covered(*secrets, **changes):
    """Beside the bot's token and the primary's key."""
    state = declare.desired(**{"broker": {}, "secrets": declare.with_secrets(*secrets)} | changes)
    found = {f"{each.name} {each.host}:{each.port}" for each in state.broker.bindings}
    return found - {"TELEGRAM_BOT_TOKEN api.telegram.org:443", "OPENROUTER_API_KEY openrouter.ai:443"}


def loaded(tmp_path, **changes):
    path = tools.write_inventory(tmp_path / "hosts.yaml", hermes=declare.settings(**{"broker": {}} | changes))
    hosts, problems = fleet.check((path,))
    return hosts["hermes"], declare.said(problems)


@pytest.mark.parametrize(
    ("secrets", "changes", "expected"),
    [
        ([], {}, set()),
        (["LAB_KEY"], {"models": [LAB]}, {"LAB_KEY gpu.example:8443"}),
        (["LAB_KEY"], {"models": [LAB | {"provider": "custom"}]}, {"LAB_KEY gpu.example:8443"}),
        (
            ["ANTHROPIC_API_KEY", "HF_TOKEN", "GITHUB_TOKEN", "TAVILY_API_KEY"],
            {},
            {"ANTHROPIC_API_KEY api.anthropic.com:443"},
        ),
        (
            ["HF_TOKEN"],
            {"models": [{"provider": "huggingface", "model": "a/b"}]},
            {"HF_TOKEN router.huggingface.co:443"},
        ),
        (["GITHUB_TOKEN"], {"models": [{"provider": "copilot", "model": "m"}]}, set()),
        (["XAI_API_KEY"], {"env": {"XAI_BASE_URL": "http://192.0.2.9/v1"}}, {"XAI_API_KEY 192.0.2.9:80"}),
        (["XAI_API_KEY", "XAI_BASE_URL"], {}, set()),
        (["DELEGATE"], {"opencode": {"key_env": "DELEGATE"}}, {"DELEGATE opencode.ai:443"}),
        (
            ["EYES"],
            {
                "config": {
                    "auxiliary": {"vision": {"base_url": "https://eyes.example/v1", "api_key": "${EYES}", "model": "m"}}
                }
            },
            {"EYES eyes.example:443"},
        ),
        (
            [],
            {"models": [{"provider": "openai-codex", "model": "m"}]},
            {"openai-codex chatgpt.com:443", "openai-codex auth.openai.com:443"},
        ),
        ([], {"models": [{"provider": "openai-codex", "model": "m"}], "broker": {"except": "openai-codex"}}, set()),
        (["LAB_KEY"], {"models": [LAB], "broker": {"except": ["LAB_KEY"]}}, set()),
        (["LAB_KEY"], {"models": [LAB | {"base_url": "http://localhost:8000/v1"}]}, set()),
        (
            ["FORGEJO_TOKEN"],
            {"ssh": {"forgejo": {"url": "https://Forge.example/"}}},
            {"FORGEJO_TOKEN forge.example:443"},
        ),
        (["PVE"], {"broker": {"secrets": {"PVE": "https://pve.example"}, "except": "PVE"}}, set()),
        (["PVE"], {"broker": {"secrets": {"PVE": "https://[2001:DB8::2]:8006"}}}, {"PVE 2001:db8::2:8006"}),
        (
            ["PVE"],
            {"broker": {"secrets": {"PVE": "${AT}"}}, "env": {"AT": "https://pve.example"}},
            {"PVE pve.example:443"},
        ),
    ],
)
def test_each_key_is_bound_to_its_own_host(secrets, changes, expected):
    assert covered(*secrets, **changes) == expected


def lab_secret(**fields):
    return {"broker": {"secrets": {"PVE": {"url": "https://pve.example"} | fields}}}


def mcp(url, **headers):
    return {"mcp_servers": {"lab": {"url": url, "headers": headers}}}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"broker": {"except": ["TELEGRAM_TOKEN"]}}, "Use one of: OPENROUTER_API_KEY, TELEGRAM_BOT_TOKEN"),
        ({"broker": {"secrets": {"GONE": "https://a.example"}}}, "needs the secret GONE"),
        ({"broker": {"secrets": {"OPENROUTER_API_KEY": "https://a.example"}}}, "is covered already"),
        (lab_secret() | mcp("https://pve.example/mcp?key=${PVE}"), "url: would get a placeholder"),
        (lab_secret() | mcp("https://other.example/mcp", Authorization="${PVE}"), "would get a placeholder"),
        (lab_secret() | mcp("https://pve.example/mcp", Key="${PVE}"), "would get a placeholder"),
        (lab_secret() | {"config": {"platforms": {"webhook": {"extra": {"secret": "${PVE}"}}}}}, "Hermes itself needs"),
        (lab_secret(url="http://127.0.0.1:8006"), "the agent itself could listen"),
        (lab_secret(url="https://*.example"), "no wildcard, login or query"),
        (lab_secret(url="${PVE}"), "may refer only to hermes_env"),
        (lab_secret(url="https://pve.example/api", paths=["/read"]), "is not below the url's /api"),
        (lab_secret(paths=["/read/*"]), "with no wildcard"),
        (lab_secret(paths=[]), "must not be empty"),
        (lab_secret(methods=[]), "must not be empty"),
        (lab_secret(methods=["TRACE"]), "must be one of"),
        (lab_secret(header="X-Key: abc"), "without its value"),
        ({"broker": {}, "env": {"https_proxy": "http://192.0.2.1:3128"}}, "would lead calls past the broker"),
        ({"broker": {}, "env": {"SSL_CERT_FILE": "/a.pem"}}, "is set for hermes_broker"),
        ({"egress": {"public": "closed"}}, "needs the broker"),
        ({"broker": {}, "egress": {"allow": ["*.docs.example"]}}, "does nothing while public is open"),
        ({"broker": {}, "egress": {"public": "closed", "allow": ["*"]}}, "must be a host"),
        (lab_secret() | {"backup": {"repository": "rest:https://a:${PVE}@b.example"}}, "which hermes_backup uses too"),
    ],
)
def test_what_cannot_hold_is_refused(changes, message):
    secrets = declare.with_secrets("PVE", *(["RESTIC_PASSWORD"] if "backup" in changes else []))
    assert message in declare.said(each for each in declare.problems(secrets=secrets, **changes) if not each.is_warning)


@pytest.mark.parametrize(
    ("secrets", "message"),
    [
        ({"OPENROUTER_API_KEY": "short"}, "too short for the broker"),
        ({"MINE": "Bearer openrouter-secret-1"}, "is also in MINE, which the agent can read"),
    ],
)
def test_a_key_that_would_not_stay_hidden_is_refused(tmp_path, secrets, message):
    assert message in loaded(tmp_path, secrets=declare.with_secrets() | secrets)[1]


def test_a_remote_server_may_have_its_own_key_in_its_own_header():
    changes = lab_secret() | mcp("https://pve.example/mcp", authorization="Bearer ${PVE}")
    assert covered("PVE", **changes) == {"PVE pve.example:443"}


@pytest.mark.parametrize(
    ("name", "is_refused"),
    [
        *((name, True) for name in ("API_SERVER_KEY", "HERMES_DASHBOARD_PASSWORD", "WEBHOOK_SECRET", "SUDO_PASSWORD")),
        *((name, True) for name in ("TELEGRAM_WEBHOOK_SECRET", "TWILIO_AUTH_TOKEN", "LINE_CHANNEL_SECRET")),
        *((name, False) for name in ("HASS_TOKEN", "GOOGLE_API_KEY", "GITHUB_TOKEN", "API_TOKEN_OF_THE_NAS")),
    ],
)
def test_a_placeholder_never_becomes_a_password_of_hermes(name, is_refused):
    as_the_labs = {"broker": {"secrets": {name: "https://a.example"}}}
    for changes in (as_the_labs, {"broker": {}, "models": [LAB | {"key_env": name}]}):
        problems = declare.problems(secrets=declare.with_secrets(name, "API_SERVER_KEY"), api=True, **changes)
        assert ("Hermes itself needs" in declare.said(problems)) == is_refused


@pytest.mark.parametrize(
    ("name", "url", "provider"),
    [
        ("ANTHROPIC_API_KEY", "https://api.anthropic.com/v1", "anthropic"),
        ("SECOND", "https://openrouter.ai", "openrouter"),
        ("SECOND", "https://gpu.example:8443", "lab"),
        ("SECOND", "https://gpu.example", ""),
    ],
)
def test_any_key_for_a_providers_host_counts_as_a_models(name, url, provider):
    secrets, listed = declare.with_secrets(name, "LAB_KEY"), {name: {"url": url, "methods": "POST"}}
    state = declare.desired(models=[LAB], secrets=secrets, broker={"secrets": listed})
    [found] = [each for each in state.broker.bindings if each.name == name]
    assert (found.kind, found.provider, found.methods) == ("model" if provider else "lab", provider, ["POST"])


@pytest.mark.parametrize(
    ("name", "warning"), [("OTHER", "stays with the agent anyway"), ("OPENROUTER_API_KEY", "spend past hermes_spend")]
)
def test_an_exception_that_does_nothing_or_undoes_the_cap_is_named(name, warning):
    changes = {"secrets": declare.with_secrets("OTHER"), "spend": {"daily_usd": 1}}
    assert warning in declare.said(declare.problems(broker={"except": name}, **changes))
    assert warning not in declare.said(declare.problems(broker={"except": "TELEGRAM_BOT_TOKEN"}, **changes))


def test_the_workstations_audit_lists_what_the_agent_can_still_read():
    found = [finding(name, "Text.").as_json() for name in ("access.effective", "broker.readable")]
    rows = overview.audit_table([{"host": "a", "findings": found}]).splitlines()[1:]
    assert [row.split() for row in rows] == [["a", "ok"], ["a", "info", "broker.readable", "Text."]]


def test_a_urls_path_limits_its_secret():
    state = declare.desired(
        secrets=declare.with_secrets("PVE"), **lab_secret(url="https://a.example/api/", methods="get")
    )
    assert [(each.paths, each.methods) for each in state.broker.bindings if each.name == "PVE"] == [(["/api"], ["GET"])]


def test_a_closed_internet_keeps_what_the_declaration_needs_also_for_a_key_that_is_left_out():
    state = declare.desired(
        broker={"except": ["OPENROUTER_API_KEY"]},
        egress={"public": "closed", "allow": "*.docs.example"},
        brain="git@forge.example:me/brain.git",
    )
    assert {(each.host, each.port) for each in state.broker.allow} == {
        *(("openrouter.ai", 443), ("api.telegram.org", 443), ("forge.example", 22), ("*.docs.example", None))
    }
    assert (state.gateway.closes_public, state.gateway.closes_private) == (True, True)


def test_only_the_brokers_resource_gets_a_real_key(tmp_path):
    host, _ = loaded(tmp_path, files={"key": {"content": "${OPENROUTER_API_KEY}"}}, brain="forge:brain.git")
    secrets, real = queue.new_request(host).secrets, declare.with_secrets()
    [file] = home_files.unpack(secrets).values()
    assert file.content.decode() == broker.placeholder("OPENROUTER_API_KEY", real["OPENROUTER_API_KEY"])
    for task in roles.tasks_of(host.desired).values():
        given = json.dumps([typed.dump(task), [secrets[name] for name in task.secrets()]])
        assert [key in given for key in real.values()] == [isinstance(task, tasks.Broker)] * 2, task.key


def test_a_host_without_the_setting_gets_nothing_of_it(machine):
    state = declare.desired()
    before, run = machine.snapshot(), machine.apply(roles.tasks_of(state, "config")["broker"], check=True)
    assert (run.said, run.commands, machine.snapshot(), state.mitmproxy) == ([], [], before, "")
    assert "SSL_CERT_FILE" not in state.config.env


@pytest.mark.parametrize("release", pins.TESTED)
def test_a_guests_audit_has_no_doubt_about_the_variables_that_the_broker_needs(release):
    config = declare.desired(broker={}, posture="guests").config
    assert "NODE_EXTRA_CA_CERTS" in config.env
    assert list(unread.unjudged({}, config.env, releases.known_to(release).known_keys)) == []
