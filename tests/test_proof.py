"""What a converge makes of a probe's verdict, and when it rolls back. Molecule has both with real turns."""

from types import SimpleNamespace

import pytest

from hermesctl import bridge
from hermesctl.base import process
from hermesctl.base.errors import Failure
from hermesctl.base.run import Loaded, Run
from hermesctl.base.web import Answer
from hermesctl.bridge import api
from hermesctl.contract import layout
from hermesctl.contract.chain import Route
from hermesctl.engine import verify
from hermesctl.hermes import declared, undo_log
from hermesctl.services.configuration import proof
from hermesctl.services.gateway import start_inhibit, tokens
from hermesctl.services.models import probe
from hermesctl.services.models.switch import Switch
from hermesctl.services.releases import build, upgrade
from support import declare
from support.running import GATEWAY, SECRETS, SHARED, admitted, configuration

OTHER = [declare.OPENROUTER | {"model": "a/other"}]
LOGIN = [{"provider": "openai-codex", "model": "m"}]


@pytest.fixture
def answer(monkeypatch):
    """Of every provider, and of every chat service."""
    answer = SimpleNamespace(status="ok", detail="", was_reached=True, identity={"bot": "mine"})

    def run(_, slots, **__):
        return [probe.Probe(slot, answer.status, 0, answer.detail, was_reached=answer.was_reached) for slot in slots]

    monkeypatch.setattr(probe, "run", run)
    monkeypatch.setattr(bridge, "begin", lambda *_, **__: process.in_a_thread(lambda: answer.identity))
    return answer


def prove(machine, models, secrets=SECRETS, **options):
    run = Run(secrets=secrets, **options)
    proof.before_the_change(machine.agent, configuration(**SHARED, models=models), run)
    run.noted = list(map(str, run.notes))
    return run


def test_a_first_converge_goes_on_without_a_login(machine, answer):
    layout.MANAGED.mkdir(parents=True)
    answer.status = "no-credential"
    assert prove(machine, LOGIN).noted == ["Proved: the token for telegram is that of the bot mine."]
    with pytest.raises(Failure, match="the primary fails"):
        prove(machine, OTHER)


def test_a_working_primary_is_not_given_up_for_one_without_a_login(machine, unit, answer):
    answer.status = "no-credential"
    with pytest.raises(Failure, match=r"(?s)the primary fails.*on the host are unchanged"):
        prove(machine, LOGIN)


@pytest.mark.parametrize("cause", ["egress", "release", "package"])
def test_a_proof_that_the_old_host_may_have_failed_is_made_after_the_change(machine, unit, answer, cause):
    answer.status, answer.was_reached = "no-credential" if cause == "release" else "unavailable", False
    answer.detail = "No module named 'botocore'" * (cause == "package")
    with pytest.raises(Failure, match="the primary fails"):
        prove(machine, OTHER)
    if cause == "egress":
        declared.keep(declare.desired(egress={"allow": ["192.0.2.1"]}).gateway, Run())
    owed = prove(machine, OTHER, reloads=[Loaded.RELEASE] * (cause != "egress")).proved
    machine.apply(configuration(**SHARED, models=OTHER), secrets=SECRETS, may_probe=True, proved=list(owed))
    with pytest.raises(Failure, match="the primary fails"):
        machine.apply(GATEWAY, proved=list(owed))
    answer.status = "ok"
    assert machine.apply(GATEWAY, proved=owed).noted == [
        "Proved with a real turn: a/other on openrouter, as the primary."
    ]


def test_a_token_is_not_trusted_because_its_service_is_away(machine, unit, answer):
    answer.identity = {"is_rejected": False, "error": "no route"}
    with pytest.raises(Failure, match=r"telegram could not be asked about hermes_secrets\.TELEGRAM_BOT_TOKEN"):
        prove(machine, [declare.OPENROUTER], SECRETS | {"TELEGRAM_BOT_TOKEN": "1:another-secret"})


@pytest.fixture
def send(machine, unit, monkeypatch):
    """A converge of the config and the gateway, on a host that has had one."""

    def send(settings, secrets=SECRETS, **fields):
        listed = configuration(**settings), GATEWAY
        return machine.send(*listed, desired=declare.desired(**settings), secrets=secrets, **fields)

    monkeypatch.setattr(verify, "prove", machine.prove)
    monkeypatch.setattr(build, "is_in_use", lambda *_: True)
    monkeypatch.setattr(upgrade, "is_due", lambda _: False)
    machine.apply(GATEWAY)
    return send


def test_a_model_that_fails_stops_the_run_before_any_resource(machine, send, answer):
    answer.status, before = "auth", machine.agent.config_file.read_text()
    reply = send(SHARED | {"models": OTHER}, may_probe=True)
    assert reply.failure.startswith("Prove new models, keys and bot tokens: hermes_models: the primary fails.")
    assert (reply.said, machine.commands, machine.agent.config_file.read_text()) == ([], [], before)


def test_a_release_that_cannot_be_probed_is_a_warning(send, monkeypatch):
    def lacks_a_name(*_, **__):
        raise api.Missing("Hermes lacks a name, so models are not probed.")

    monkeypatch.setattr(probe, "run", lacks_a_name)
    reply = send(SHARED | {"models": OTHER}, may_probe=True)
    assert (reply.failure, list(map(str, reply.notes))) == (
        None,
        ["Warning: Hermes lacks a name, so models are not probed."],
    )


def test_a_config_that_fails_its_proof_is_rolled_back(machine, unit, send, monkeypatch):
    def refuse_the_new(_):
        if machine.agent.declared.config().posture != "guests":
            raise Failure("It leaks.")

    monkeypatch.setattr(verify, "prove", refuse_the_new)
    before = machine.snapshot()[layout.MANAGED / "config.yaml"]
    failure = send({"chat": {"telegram": {"owners": [111, 222, 333]}}}).failure
    assert failure == "configuration: It leaks.\nThe earlier declaration is back, and the old agent is answering."
    assert (machine.snapshot()[layout.MANAGED / "config.yaml"], admitted()) == (before, "111,222")
    assert (unit["ActiveState"], start_inhibit.reasons(), undo_log.read()) == ("active", [], None)


@pytest.mark.parametrize(("key", "said"), [("a-rotated-secret", "is not answering: none of"), (None, "is answering")])
def test_a_key_that_comes_back_is_probed(send, answer, monkeypatch, key, said):
    def fail_once(_):
        if answer.status == "ok":
            answer.status = "auth"
            raise Failure("It leaks.")

    monkeypatch.setattr(bridge, "call", lambda *_, **__: {"variables": {}})
    monkeypatch.setattr(verify, "prove", fail_once)
    secrets = SECRETS | ({"OPENROUTER_API_KEY": key} if key else {})
    assert said in send(SHARED | {"config": {"timezone": "UTC"}}, secrets, may_probe=True).failure


def test_no_switch_is_made_that_a_rollback_could_undo(machine, send, monkeypatch):
    def switch(_):
        with pytest.raises(Failure, match="a converge is changing this host"):
            Switch(machine.agent, may_probe=False).to([Route("openrouter", "a/switched")])
        machine.proofs.append("refused")

    monkeypatch.setattr(verify, "prove", switch)
    assert (send(SHARED | {"config": {"timezone": "UTC"}}).failure, "refused" in machine.proofs) == (None, True)
    assert "a/switched" not in machine.agent.config_file.read_text()


@pytest.mark.parametrize("place", ["extra_headers: {X-Auth: %s}", "env: {LOGIN: %s}", "list: [{headers: {A: %s}}]"])
def test_a_diff_hides_what_was_set_by_hand_in_a_header_or_a_variable(machine, unit, place):
    machine.apply(configuration(**SHARED, config={"own": {"part": "declared"}}), secrets=SECRETS)
    file = machine.agent.config_file
    file.write_text(file.read_text().replace("part: declared", "part: {" + place % "set-by-hand" + "}"))
    changes = machine.apply(configuration(**SHARED), secrets=SECRETS, check=True).changes
    assert ("[hidden]" in str(changes), "set-by-hand" in str(changes)) == (True, False)


def test_a_jobs_own_model_is_proved_once_and_must_pass(machine, unit, answer):
    job = {"schedule": "every 1d", "prompt": "Report.", "model": OTHER[0]}
    task = configuration(**SHARED, cron={"news": job, "same": job})
    answer.status = "entitlement"
    with pytest.raises(Failure, match=r"hermes_cron.news.model: it fails"):
        proof.before_the_change(machine.agent, task, Run(secrets=SECRETS))
    answer.status = "ok"
    assert machine.apply(task, secrets=SECRETS, may_probe=True).noted == [
        "Proved with a real turn: a/other on openrouter, for the cron job news."
    ]
    assert machine.apply(task, secrets=SECRETS, may_probe=True).noted == []
    assert [slot.job for slot in probe.declared_slots(machine.agent, task.home)] == ["news"]


def test_a_platform_that_is_narrowed_or_removed_leaves_nobody_in(machine, unit):
    mail = dict.fromkeys(("EMAIL_ADDRESS", "EMAIL_PASSWORD", "EMAIL_IMAP_HOST", "EMAIL_SMTP_HOST"), "value-1")
    chat, secrets = SHARED["chat"] | {"email": {"owners": ["me@example.org"]}}, SECRETS | mail
    machine.apply(configuration(posture="guests", chat=chat, secrets=secrets), secrets=secrets)
    without = configuration(secrets=secrets)
    failure = machine.send(without, desired=declare.desired(secrets=secrets), secrets=secrets).failure
    assert machine.agent.managed_variables()["EMAIL_ALLOWED_USERS"] == "nobody@nowhere.invalid"  # 1 would admit 1@ANY
    assert "hermes_chat.email is gone, but EMAIL_IMAP_HOST would keep it on" in failure
    machine.apply(without, secrets=secrets)  # as a rollback does, to a platform that was set up by hand


def test_a_token_that_the_platform_would_not_look_at_is_not_called_proved(machine, monkeypatch):
    monkeypatch.setattr("hermesctl.base.web.ask", lambda *_, **__: Answer(429))
    tokens.prove(machine.agent, ["slack"], SimpleNamespace(config={}, variables={}), run := Run(), {})
    assert list(map(str, run.notes)) == [
        "Warning: the bot token for slack is not proved, as the platform says that it is asked too often."
    ]
