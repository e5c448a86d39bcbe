"""What a converge makes of a probe's verdict, and when it goes back. Molecule has both with real turns."""

from types import SimpleNamespace

import pytest

from hermesctl import bridge
from hermesctl.base.errors import Failure
from hermesctl.base.run import Loaded, Run
from hermesctl.base.web import Answer
from hermesctl.contract import layout, tasks
from hermesctl.contract.chain import Route
from hermesctl.contract.exchange import Runner
from hermesctl.contract.findings import Finding
from hermesctl.engine import rollback, verify
from hermesctl.hermes import declared, lock, undo_log
from hermesctl.services.configuration import proof
from hermesctl.services.gateway import pairing, start_inhibit, tokens
from hermesctl.services.models import probe
from hermesctl.services.models.switch import Switch
from support import declare
from support.running import GATEWAY, SECRETS, SHARED, admitted, configuration, task_of

OTHER = [declare.OPENROUTER | {"model": "a/other"}]
LOGIN = [{"provider": "openai-codex", "model": "m"}]
RUNNER = Runner("1", "one@desk")


@pytest.fixture
def answer(monkeypatch):
    """Of every provider, and of every chat service."""
    answer = SimpleNamespace(status="ok", detail="", was_reached=True, identity={"bot": "mine"})

    def run(_, slots, **__):
        return [probe.Probe(slot, answer.status, 0, answer.detail, was_reached=answer.was_reached) for slot in slots]

    monkeypatch.setattr(probe, "run", run)
    monkeypatch.setattr(bridge, "begin", lambda *_, **__: lambda: answer.identity)
    return answer


def prove(machine, models, secrets=SECRETS, **options):
    run = Run(secrets=secrets, **options)
    proof.before_the_change(machine.agent, configuration(**SHARED, models=models), run)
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
def send(machine, unit):
    """As a task of a whole playbook, on a host that has had one."""

    def send(task, *to_come):
        return machine.send(task, runner=RUNNER, secrets=SECRETS, may_probe=False, to_come=list(to_come))

    machine.apply(GATEWAY)
    with lock.for_a_task(RUNNER, is_first=True):
        pass
    return send


def test_a_config_that_fails_its_proof_is_taken_back(machine, unit, send, monkeypatch):
    def refuse_the_new(_):
        if machine.agent.declared.config().posture != "guests":
            raise Failure("It leaks.")

    monkeypatch.setattr(verify, "prove", refuse_the_new)
    before = machine.snapshot()[layout.MANAGED / "config.yaml"]
    failure = send(configuration(chat=SHARED["chat"] | {"telegram": {"owners": [111, 333]}}), "gateway").failure
    assert failure == "It leaks.\nThe earlier declaration is back, and the old agent is answering."
    assert (machine.snapshot()[layout.MANAGED / "config.yaml"], admitted()) == (before, "111,222")
    assert (unit["ActiveState"], start_inhibit.reasons(), undo_log.read()) == ("active", [], {})


@pytest.mark.parametrize(
    ("before", "state", "said"),
    [
        ("It is 3 days late (a).", "active", "It failed in the same way before this run"),
        ("It is gone.", "failed", "No earlier agent that worked"),
        ("It is gone.", "active", "the old agent is answering"),
    ],
)
def test_only_a_failure_that_the_run_has_brought_takes_it_back(machine, unit, send, monkeypatch, before, state, said):
    def audit_finds(message):
        monkeypatch.setattr(verify.audit, "run", lambda *_, **__: [Finding("drift", "fail", message, "")])

    monkeypatch.setattr(verify, "prove", machine.prove)
    unit["ActiveState"] = state
    audit_finds(before)
    assert send(configuration(**SHARED, models=OTHER), "gateway", "audit").failure is None
    assert send(GATEWAY, "audit").failure is None
    audit_finds("It is 4 days late (b).")
    assert said in send(tasks.Audit()).failure
    has_stayed = "a/other" in machine.agent.config_file.read_text()
    assert (has_stayed, undo_log.read()) == ("answering" not in said, {})


def test_the_gateway_comes_back_although_the_earlier_config_task_fails_too(machine, unit, send, monkeypatch):
    def refuse_a_write(hosted, desired, run):
        if not run.check:
            raise PermissionError(1, "Operation not permitted", "pairing")

    monkeypatch.setattr(pairing, "take_away", refuse_a_write)
    failure = send(configuration(**SHARED, models=OTHER, config={"timezone": "UTC"}), "gateway").failure
    assert ("the old agent is answering" in failure, "could not be taken back" in failure) == (True, True)
    assert (unit["ActiveState"], start_inhibit.reasons()) == ("active", [])


@pytest.mark.parametrize(("key", "said"), [("a-rotated-secret", "is not answering: none of"), (None, "is answering")])
def test_a_key_that_comes_back_is_probed(machine, unit, send, answer, monkeypatch, key, said):
    monkeypatch.setattr(bridge, "call", lambda *_, **__: {"variables": {}})
    secrets = SECRETS | ({"OPENROUTER_API_KEY": key} if key else {})
    task = configuration(**SHARED, config={"timezone": "UTC"})
    assert machine.send(task, runner=RUNNER, secrets=secrets, to_come=["gateway"]).failure is None
    answer.status = "auth"
    assert said in rollback.go()


def test_no_switch_is_made_that_the_way_back_could_undo(machine, unit, send):
    switch, routes = Switch(machine.agent, may_probe=False), [Route("openrouter", "a/switched")]
    send(configuration(**SHARED, models=OTHER), "gateway")
    with pytest.raises(Failure, match="a converge is changing this host"):
        switch.to(routes)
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
    machine.apply(tasks.Withdraw(env=without.env, managed=without.managed, home=without.home))
    assert machine.agent.managed_variables()["EMAIL_ALLOWED_USERS"] == "nobody@nowhere.invalid"  # 1 would admit 1@ANY
    with pytest.raises(Failure, match=r"hermes_chat.email is gone, but EMAIL_IMAP_HOST would keep it on"):
        machine.apply(task_of("prove", "preflight", secrets=secrets), secrets=secrets)
    machine.apply(without, secrets=secrets)  # as the way back does, to a platform that was set up by hand


def test_a_token_that_the_platform_would_not_look_at_is_not_called_proved(machine, monkeypatch):
    monkeypatch.setattr("hermesctl.base.web.begin", lambda *_, **__: lambda: Answer(429))
    tokens.prove(machine.agent, ["slack"], SimpleNamespace(config={}, variables={}), run := Run())
    assert run.noted == [
        "Warning: the bot token for slack is not proved, as the platform says that it is asked too often."
    ]
