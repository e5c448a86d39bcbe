"""The key that each route really sends: in the audit, in a probe and after a converge."""

import hashlib
import json

import pytest
import yaml

from hermesctl import audit
from hermesctl.audit.effective.keys import FACET
from hermesctl.base import envfile, files, fingerprints
from hermesctl.base.errors import Failure
from hermesctl.contract import layout
from hermesctl.contract.chain import Route
from hermesctl.engine import verify
from hermesctl.hermes.agent import Agent
from hermesctl.hermes.keys import Keys
from hermesctl.services.gateway import unit as gateway_unit
from hermesctl.services.models import probe, show
from hermesctl.services.releases import build, upgrade
from support import declare, findings, tools
from support.home import KEYS, URL
from support.releases import on_one_release
from support.running import GATEWAY, RESTART, SECRETS, STOP, configuration

OLD, NEW, SPARE = ("-".join((name, "secret", "0123456789")) for name in ("old", "new", "spare"))
LAB = {"provider": "lab", "model": "lab-model", "base_url": f"{URL}/lab/v1"}
WITH_A_KEY = {"models": [LAB | {"key_env": "LAB_KEY"}], "secrets": SECRETS | {"LAB_KEY": NEW}}


def added(key, name="a1", priority=0, **more):
    return {"id": name, "auth_type": "api_key", "priority": priority, "source": "manual", "access_token": key, **more}


def seeded(variable):
    return {"id": "e1", "auth_type": "api_key", "priority": 0, "source": f"env:{variable}"}


def store(pools):
    return {"version": 1, "providers": {}, "credential_pool": pools}


def report_of(home):
    output = tools.attempt("scripts/hermesctl", "audit", "--json", env=home.env).stdout
    findings.notable(output)
    assert not [key for key in (OLD, NEW, SPARE, *KEYS.values()) if key in output]
    report = json.loads(output)
    ours = (each for each in report["findings"] if each["id"].startswith(("effect.", "audit.")))
    return report["effective"]["keys"], ["{severity} {id}: {message} {fix}".format(**each) for each in ours]


def test_a_fingerprint_is_short_and_no_plain_hash():
    found = fingerprints.of("hunter2")
    assert (len(found), found == fingerprints.of("hunter3")) == (6, False)
    assert found != hashlib.blake2b(b"hunter2", digest_size=3).hexdigest()
    assert fingerprints.address("https://me:word@lab.example/v1/?key=word") == "https://lab.example/v1"


def test_the_audit_and_the_probe_name_what_outranks_a_key(home, scripted):
    endpoint = {"base_url": f"{URL}/lab/v1", "key_env": "LAB_KEY"}
    config = {
        "model": {"provider": "lab", "default": "lab-model"},
        "providers": {"lab": endpoint, "open": {"base_url": f"{URL}/open/v1"}},
        "fallback_providers": [{"provider": "opencode-go", "model": "kimi-k3"}, {"provider": "open", "model": "free"}],
        "delegation": {"provider": "deepseek", "model": "d"},
        "auxiliary": {"compression": {"provider": "openrouter", "model": "a/b"}},
        "credential_pool_strategies": {"deepseek": "round_robin"},
    }
    home.write("config.yaml", yaml.safe_dump(config))
    variables = envfile.read(home.path / ".env") | {"DEEPSEEK_API_KEY": NEW, "NVIDIA_API_KEY": NEW}
    home.write(".env", envfile.render(variables))
    jobs = [{"name": "news", "provider": "nvidia", "model": "n"}, {"name": "mail", "provider": "xiaomi", "model": "x"}]
    home.write("cron/jobs.json", {"jobs": jobs})
    pools = {
        "custom:lab": [added(OLD)],
        "opencode-go": [seeded("OPENCODE_GO_API_KEY"), added(SPARE, "s1", 1)],
        "deepseek": [seeded("DEEPSEEK_API_KEY"), added(SPARE, "s2", 1)],
        "openrouter": [added(OLD, "o1")],
        "nvidia": [added(NEW, "n1", base_url="https://elsewhere.example/v1")],
        "custom:open": [added(OLD, "k1")],  # no key is declared for these two
        "xiaomi": [added(OLD, "k2")],
    }
    home.write("auth.json", store(pools))
    state, found = report_of(home)
    wanted = (
        r"fail effect.key: .*on lab \(primary\). In effect: the key a1 of .*Declared: LAB_KEY.*remove custom:lab a1",
        r"fail effect.key: .*\(auxiliary.compression\). In effect: the key o1 of the pool openrouter",
        r"warn effect.key: .*\(delegation\). In effect: the key s2 .*in turns with the declared key",
        r"fail effect.address: .*job news\). In effect: https://elsewhere.example/v1. .*hermes auth remove nvidia n1",
        r"info effect.spare_key: If OPENCODE_GO_API_KEY is refused or used up, Hermes sends the key s1",
    )
    findings.expect(found, *wanted)
    assert len(found) == len(wanted), found
    assert json.loads((home.path / "auth.json").read_text()) == store(pools)

    probes = json.loads(home.switch("probe --json").stdout)["probes"]
    assert [each["status"] for each in probes] == ["other-key", "ok", "ok"]
    assert "hermes auth remove custom:lab a1" in probes[0]["detail"]
    sent = {call["model"]: fingerprints.of(call["key"]) for call in scripted.model.calls()}
    assert [state[use]["keys"] for use in ("primary", "fallback 1")] == [[sent["lab-model"]], [sent["kimi-k3"]]]
    assert state["primary"]["address"] == endpoint["base_url"]


def test_what_hermes_takes_for_no_key_is_not_expected_to_be_sent(hermes_venv, loopback_only, tmp_path):
    code = "from hermes_cli import auth; print(*auth._PLACEHOLDER_SECRET_VALUES)"
    placeholders = tools.run(hermes_venv / "bin/python", "-c", code, env={"HERMES_HOME": tmp_path}).split()
    values = [*placeholders, "abc", "sk-xxxxxxxx", "op://vault/item/key", "ollama", NEW]
    route = Route("openrouter", "m")
    assert [each for each in values if Keys({"OPENROUTER_API_KEY": each}, {}, {}, None).for_route(route, {})] == [
        "ollama",
        NEW,
    ]


@on_one_release
def test_a_spare_that_stands_in_for_a_used_up_key_is_a_warning(home):
    used_up = {"last_status": "exhausted", "last_error_reset_at": 4102444800}
    pool = [seeded("OPENCODE_GO_API_KEY") | used_up, added(SPARE, priority=1, base_url=f"{URL}/go/v1")]
    home.write("auth.json", store({"opencode-go": pool}))
    home.write("config.yaml", "model: {provider: opencode-go, default: kimi-k3}")
    [found] = report_of(home)[1]
    [probed] = json.loads(home.switch("probe --json").stdout)["probes"]
    assert found.startswith("warn effect.key: The key for kimi-k3 on opencode-go (primary). In effect: the key a1")
    assert (probed["status"], "and not OPENCODE_GO_API_KEY" in probed["detail"]) == ("ok", True)


@on_one_release
def test_no_switch_is_made_to_an_entry_whose_key_is_outranked(home):
    home.write("auth.json", store({"opencode-go": [added(OLD, base_url=f"{URL}/go/v1")]}))
    refused = home.switch("set kimi-k3")
    assert (refused.returncode, "other-key (Hermes sends the key a1 of" in refused.stderr) == (1, True)


@pytest.fixture
def hermes(machine, unit, hermes_venv, forking, scripted, monkeypatch):
    """The recorded machine, with the real Hermes behind the bridge. Gives the function for a whole converge."""

    def send(**settings):
        listed, secrets = (configuration(**settings), GATEWAY), settings.get("secrets", SECRETS)
        return machine.send(*listed, desired=declare.desired(**settings), secrets=secrets, may_probe=True)

    python = str(hermes_venv / "bin/python")
    places = {"HERMES_HOME": layout.HERMES_HOME, "HERMES_MANAGED_DIR": layout.MANAGED, "HOME": layout.HOME}
    variables = {name: str(each) for name, each in (forking(hermes_venv) | places).items()}
    machine.real.append(python)
    monkeypatch.setattr(Agent, "python", lambda _, code: [python, "-P", "-c", code])
    monkeypatch.setattr(Agent, "environment", lambda _: variables | {"PATH": layout.PATH})
    monkeypatch.setattr(gateway_unit, "can_lend_its_environment", lambda _: False)
    monkeypatch.setattr(verify, "prove", machine.prove)
    monkeypatch.setattr(build, "is_in_use", lambda *_: True)
    monkeypatch.setattr(upgrade, "is_due", lambda _: False)
    machine.apply(GATEWAY)
    return send


def audited(machine):
    parts = ["routes", FACET.part, "declared", FACET.baseline_part]
    found = audit.run(machine.agent, checks=[FACET], parts=parts)
    findings.note(each.id for each in found)
    return [f"{each.severity} {each.id}: {each.message} {each.fix}" for each in found]


def last_probe(machine):
    found = show.entries(machine.agent, yaml.safe_load(machine.agent.config_file.read_text()))[0]["last_probe"]
    return found and found["status"]


def test_a_converge_sets_an_outranking_key_aside_and_proves_the_declared_one(machine, hermes, scripted):
    auth, task, secrets = layout.HERMES_HOME / "auth.json", configuration(**WITH_A_KEY), WITH_A_KEY["secrets"]
    machine.apply(task, secrets=secrets)
    machine.apply(GATEWAY)
    others = {"xiaomi": [added(SPARE)]}
    files.write_json(auth, store({"custom:lab": [added(OLD)]} | others))
    findings.expect(audited(machine), "fail effect.key: .*the key a1 of the pool custom:lab.* Run: hermes-host up")
    change = "set aside the key a1 of the pool custom:lab in auth.json, which Hermes would send in place of LAB_KEY"
    assert (machine.apply(task, check=True, secrets=secrets).said, last_probe(machine)) == ([change], None)

    reply = hermes(**WITH_A_KEY)
    assert (reply.failure, change in reply.said, OLD in str(reply)) == (None, True, False)
    assert [each for each in machine.commands if each in (STOP, RESTART)] == [STOP, RESTART]
    assert "Proved with a real turn: lab-model on lab, as the primary." in map(str, reply.notes)
    assert {call["key"] for call in scripted.model.calls()} == {NEW}
    assert files.read_json(auth) == store({"custom:lab": []} | others)
    kept = machine.agent.set_aside_file
    assert (files.read_json(kept)["credential_pool"], kept.stat().st_mode & 0o77) == ({"custom:lab": [added(OLD)]}, 0)
    assert (audited(machine), machine.is_settled(task, secrets=secrets), last_probe(machine)) == ([], True, "ok")

    machine.apply(task, secrets=secrets | {"LAB_KEY": SPARE})  # with probes off
    assert last_probe(machine) is None


def test_a_login_that_hermes_puts_first_is_set_aside(machine, hermes):
    secrets = declare.with_secrets("ANTHROPIC_API_KEY")
    task = configuration(models=[{"provider": "anthropic", "model": "m"}], secrets=secrets)
    machine.apply(task, secrets=secrets)
    login = added(OLD, priority=1, auth_type="oauth", source="manual:hermes_pkce")
    files.write_json(layout.HERMES_HOME / "auth.json", store({"anthropic": [seeded("ANTHROPIC_API_KEY"), login]}))
    findings.expect(audited(machine), "fail effect.key: .*the login a1 of the pool anthropic.* Run: hermes-host up")
    assert "set aside the login a1" in machine.converge(task, secrets=secrets).said[-1]


@on_one_release
def test_a_declared_key_that_is_not_sent_is_never_called_proved(machine, hermes):
    files.write(layout.HERMES_HOME / ".env", envfile.render({"GLM_API_KEY": OLD}))
    models = [{"provider": "zai", "model": "glm"}]
    reply = hermes(models=models, env={"GLM_BASE_URL": f"{URL}/z/v1"}, secrets=SECRETS | {"ZAI_API_KEY": NEW})
    assert "Hermes sends GLM_API_KEY in the agent's .env, and not ZAI_API_KEY. Remove" in reply.failure
    assert ("Proved with" in str(reply), OLD in str(reply)) == (False, False)


def test_the_agents_own_variables_are_named(machine, hermes):
    models = [{"provider": name, "model": "m"} for name in ("anthropic", "deepseek", "gemini", "nvidia")]
    secrets = declare.with_secrets("ANTHROPIC_API_KEY", "DEEPSEEK_API_KEY", "GEMINI_API_KEY", "NVIDIA_API_KEY")
    machine.apply(configuration(models=models, secrets=secrets), secrets=secrets)
    own = {"ANTHROPIC_TOKEN": OLD, "DEEPSEEK_BASE_URL": "https://elsewhere.example/v1", "GOOGLE_API_KEY": SPARE}
    files.write(layout.HERMES_HOME / ".env", envfile.render(own))
    found = audited(machine)
    findings.expect(
        found,
        "fail effect.key: .*In effect: ANTHROPIC_TOKEN in the agent's .env .*Declared: ANTHROPIC_API_KEY",
        "fail effect.address: .*Declared: https://api.deepseek.com.* Remove the variable DEEPSEEK_BASE_URL",
        "fail effect.key: .*Declared: GEMINI_API_KEY .*Remove GOOGLE_API_KEY from the agent's .env",
    )
    assert len(found) == 3, found


@pytest.mark.parametrize(
    ("strategy", "entry", "stays"),
    [
        ("fill_first", added(SPARE, priority=1), True),
        ("fill_first", added(SECRETS["OPENROUTER_API_KEY"], priority=-1), True),
        ("fill_first", added(OLD, priority=-1, auth_type="oauth", source="manual:pkce"), False),
        ("random", added(SPARE, priority=1), False),
    ],
)
def test_only_what_displaces_the_declared_key_is_set_aside(machine, unit, strategy, entry, stays):
    auth = layout.HERMES_HOME / "auth.json"
    task = configuration(config={"credential_pool_strategies": {"openrouter": strategy}})
    files.write_json(auth, store({"openrouter": [seeded("OPENROUTER_API_KEY"), entry]}))
    machine.converge(task, secrets=SECRETS)
    assert files.read_json(auth) == store({"openrouter": [seeded("OPENROUTER_API_KEY"), *[entry] * stays]})


@on_one_release
def test_a_rollback_puts_back_the_key_that_the_earlier_declaration_relied_on(machine, hermes, monkeypatch):
    def refuse_the_new(_):
        if "LAB_KEY" in machine.agent.managed_variables():
            raise Failure("It leaks.")

    monkeypatch.setattr(probe, "run", lambda _, slots, **__: [probe.Probe(slot, "ok", 0, "") for slot in slots])
    assert hermes(models=[LAB]).failure is None
    files.write_json(auth := layout.HERMES_HOME / "auth.json", store({"custom:lab": [added(OLD)]}))
    files.write_json(machine.agent.set_aside_file, long_ago := store({"custom:lab": [added(SPARE, "s1")]}))
    monkeypatch.setattr(verify, "prove", refuse_the_new)
    reply = hermes(**WITH_A_KEY)
    assert ("The earlier declaration is back" in reply.failure, "set aside the key a1" in str(reply.said)) == (
        True,
    ) * 2
    assert files.read_json(auth) == store({"custom:lab": [added(OLD)]})
    assert files.read_json(machine.agent.set_aside_file) == long_ago
