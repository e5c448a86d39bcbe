"""The broker's login, its rules in real nftables, and what is said of a failure."""

import base64
import json
import os
import pwd
import shutil
import time
from contextlib import ExitStack
from dataclasses import replace
from urllib.parse import parse_qsl

import pytest

from hermesctl.base import files, process
from hermesctl.base.errors import Failure
from hermesctl.base.run import Run
from hermesctl.broker import logins as tokens
from hermesctl.broker import settings
from hermesctl.contract import broker, layout
from hermesctl.contract.findings import finding
from hermesctl.engine import rollback, verify
from hermesctl.hermes import applied, root_secrets
from hermesctl.services import egress
from hermesctl.services.broker import logins, redirects, seen, trial
from hermesctl.services.configuration import pools, proof
from hermesctl.services.gateway import credentials, health
from hermesctl.services.models import probe
from support import declare, roles
from support.network_namespaces import Namespace
from support.running import SECRETS, SHARED, configuration

CODEX = [{"provider": "openai-codex", "model": "m"}]
ROOT, AGENT, BROKER = map(pwd.getpwnam, ("root", "nobody", "daemon"))


def jwt(signature, lasts=3600):
    claims = base64.urlsafe_b64encode(json.dumps({"exp": int(time.time()) + lasts}).encode()).decode().rstrip("=")
    return f"e30.{claims}.{signature}"


@pytest.fixture
def home(machine, monkeypatch):
    """Gives the text of an auth.json with a login in both of Hermes' places."""
    monkeypatch.setattr(layout, "BROKER_USER", pwd.getpwuid(os.geteuid()).pw_name)
    login = {"access_token": jwt("real-signature"), "refresh_token": "real-refresh"}
    store = {
        "providers": {broker.LOGIN: {"tokens": login}},
        "credential_pool": {broker.LOGIN: [login], "nous": [{"access_token": "n"}]},
    }
    files.write_json(layout.HERMES_HOME / "auth.json", store)
    return stored()


def stored():
    return (layout.HERMES_HOME / "auth.json").read_text()


def with_a_broker(is_on):
    state = declare.desired(models=CODEX, broker=is_on)
    applied.keep(roles.tasks_of(state, "config")["broker"], "config")


def test_a_login_is_handed_over_and_given_back_whole(machine, home):
    assert logins.is_misplaced(machine.agent, is_brokered=True)
    logins.hand_over(machine.agent)
    assert ("real-" in stored(), jwt("") in stored() or jwt("", 3599) in stored(), '"n"' in stored()) == (
        False,
        True,
        True,
    )
    assert (logins.is_misplaced(machine.agent, is_brokered=True), seen.is_seen("real-refresh")) == (False, True)
    assert logins.is_misplaced(machine.agent, is_brokered=False)
    logins.give_back(machine.agent)
    assert stored() == home


@pytest.mark.parametrize("has_a_broker", [True, False])
def test_a_snapshots_login_works_on_a_new_host(machine, home, tmp_path, has_a_broker):
    logins.hand_over(machine.agent)
    logins.copy_to(tmp_path)
    assert json.loads((tmp_path / "broker-logins.json").read_text()).keys() == {"schema", "tokens"}
    layout.BROKER_LOGINS.unlink()
    with_a_broker(has_a_broker)
    logins.take_over(machine.agent, tmp_path)
    assert ("real-" in stored()) != has_a_broker
    logins.give_back(machine.agent)
    assert stored() == home


def test_a_home_from_before_the_broker_brings_no_real_login_back(machine, home, tmp_path):
    with_a_broker(is_on=True)
    logins.take_over(machine.agent, tmp_path)
    assert "real-" not in stored()


def test_a_renewal_swaps_only_the_refresh_token_and_forgets_what_is_spent(home):
    old = json.loads(tokens.from_the_issuer(json.dumps({"access_token": jwt("a", -1), "refresh_token": "r1"}), ""))
    form, used = tokens.in_a_renewal(
        f"grant_type=refresh_token&refresh_token={old['refresh_token']}&client_id={old['refresh_token']}".encode()
    )
    assert dict(parse_qsl(form.decode())) == {"grant_type": "refresh_token", "refresh_token": "r1", "client_id": used}
    assert tokens.in_a_renewal(other := f"grant_type=code&refresh_token={used}".encode()) == (other, "")
    tokens.from_the_issuer(json.dumps({"access_token": (second := jwt("b"))}), used)
    assert set(tokens.read().values()) == {second, "r1"}
    new = tokens.from_the_issuer(json.dumps({"refresh_token": "r2"}), used)
    assert (set(tokens.read().values()), b"r2" in new) == ({second, "r2"}, False)


def test_a_rotation_lifts_hermes_ban_on_the_old_key_alone(machine):
    pool = [{"source": f"env:{name}", "last_status": "exhausted", "last_error_code": 402} for name in "AB"]
    files.write_json(layout.HERMES_HOME / "auth.json", {"credential_pool": {"openrouter": pool}})
    pools.forget_failures(machine.agent, ["A"])
    assert [each["last_status"] for each in json.loads(stored())["credential_pool"]["openrouter"]] == [
        None,
        "exhausted",
    ]


@pytest.mark.parametrize(
    ("key", "directly", "said"),
    [
        (
            SECRETS["OPENROUTER_API_KEY"],
            "ok",
            "It fails only through the broker.* OPENROUTER_API_KEY in hermes_broker.except",
        ),
        (SECRETS["OPENROUTER_API_KEY"], "quota", r"openrouter: bad-reply\.\n"),
        ("a-new-key-1", "ok", "If the service works only without the broker, list OPENROUTER_API_KEY"),
    ],
)
def test_a_model_that_fails_only_through_the_broker_names_except(machine, unit, monkeypatch, key, directly, said):
    def run(_, slots, **options):
        return [probe.Probe(slot, "bad-reply" if options else directly, 0, "") for slot in slots]

    monkeypatch.setattr(probe, "run", run)
    planned = replace(trial.Planned.live(), keys={"OPENROUTER_API_KEY": key})
    secrets = SECRETS | {"OPENROUTER_API_KEY": broker.placeholder("OPENROUTER_API_KEY", key)}
    with pytest.raises(Failure, match=said):
        proof.before_the_change(machine.agent, configuration(**SHARED), Run(secrets=secrets), broker=planned)


@pytest.mark.parametrize("directly", ["ok", "rejected"])
def test_a_platform_that_fails_only_through_the_broker_names_except(machine, unit, monkeypatch, directly):
    def ask(_, network):
        assert network.variables["TELEGRAM_BOT_TOKEN"] == "1:the-real-one"
        return process.in_a_thread(lambda: credentials.Verdict(directly))

    monkeypatch.setattr(credentials, "ask", ask)
    root_secrets.keep(root_secrets.BROKER, {broker.SECRET + "TELEGRAM_BOT_TOKEN": "1:the-real-one"})
    files.write_json(layout.HERMES_HOME / "gateway_state.json", {"pid": 7, "platforms": {}})
    with pytest.raises(Failure) as failure:
        health.require_connected(machine.agent, ["telegram"], 0)
    assert ("list TELEGRAM_BOT_TOKEN in hermes_broker.except" in str(failure.value)) == (directly == "ok")


def test_a_copy_of_a_key_in_the_home_is_no_reason_to_hand_the_keys_back():
    undo = type("Undo", (), {"faults": [], "was_running": True, "differs": True})
    exposed, other = (finding(name, "", about="KEY") for name in ("broker.exposed", "drift"))
    assert "changes stay" in rollback._why_the_changes_stay(verify.AuditFails([exposed]), undo)
    assert rollback._why_the_changes_stay(verify.AuditFails([exposed, other]), undo) is None


@pytest.fixture
def network(root, machine, monkeypatch):
    """A router answers on port 8006 of each address, and the broker on its own. Gives who has taken a connection."""
    if not (shutil.which("nft") and shutil.which("ip")):
        pytest.skip("needs nftables and iproute2")
    machine.real += ["/usr/sbin/nft", "ip"]
    machine.agent = replace(machine.agent, user=AGENT)
    monkeypatch.setattr(layout, "BROKER_USER", BROKER.pw_name)
    with ExitStack() as stack:
        host, router = Namespace(stack), Namespace(stack)
        host.link("eth0", router, "lan")
        addresses = ("198.51.100.1/24", "203.0.113.9", "192.168.7.8", "192.168.7.9", "2001:db8:ffff::9", "fe80::1/64")
        router.sh("".join(f"ip address add {each} dev lan\n" for each in addresses) + "ip -6 route add default dev lan")
        host.sh("""ip address add 198.51.100.2/24 dev eth0; ip route add default via 198.51.100.1
            ip address add 2001:db8:1:1::2/64 dev eth0; ip route add default via fe80::1 dev eth0""")
        for port in (8006, 22, 53):
            router.listen(port, ROOT)
        host.listen(settings.port_of(settings.LIVE), ROOT)

        def who_answers(limits, *places, user=AGENT):
            secret = {"secrets": {"PVE": "https://192.168.7.9:8006"}, "except": list(SECRETS)}
            state = declare.desired(broker=secret, egress=limits, secrets=declare.with_secrets("PVE"))
            gateway, answers = state.gateway, []
            with host.entered():
                closed = {"closes_private": gateway.closes_private, "closes_public": gateway.closes_public}
                egress.load("" if gateway.egress is None else egress.rules(gateway.egress, **closed))
                redirects.table_of(settings.LIVE).load(redirects.rules(settings.LIVE, state.broker))
            for place in places:
                before = host.sh("ss -Hltn").split()[1]  # the connections that wait for the broker
                is_reached = host.reaches(*place, user)
                answers.append(
                    "nobody" if not is_reached else "broker" if host.sh("ss -Hltn").split()[1] != before else "server"
                )
            return " ".join(answers)

        yield who_answers


def test_the_rules_lead_to_the_broker_only_what_it_has_to_see_and_fence_it_too(network):
    places = [
        ("192.168.7.9", 8006),
        ("192.168.7.8", 8006),
        ("203.0.113.9", 8006),
        ("2001:db8:ffff::9", 8006),
        ("203.0.113.9", 22),
    ]
    assert network({"private": "open"}, *places) == "broker server broker broker server"
    assert network({"private": "closed"}, *places) == "broker nobody broker broker server"
    assert network({"public": "closed", "private": "open"}, *places) == "broker server broker broker broker"
    assert network({"public": "closed", "allow": "203.0.113.9:22"}, *places) == "broker nobody broker broker server"
    assert network({"public": "closed"}, *places, user=BROKER) == "server nobody server server server"


def test_in_a_closed_internet_port_53_leads_only_to_the_lab_and_to_the_hosts_resolvers(network):
    files.write(layout.RESOLVERS, "nameserver fe80::1%eth0\nnameserver 203.0.113.9\n")
    places = [("192.168.7.8", 53), ("203.0.113.9", 53), ("2001:db8:ffff::9", 53)]
    assert network({"public": "closed"}, *places) == "server server nobody"
    assert network({"private": "closed"}, *places) == "server server server"
