"""What the broker does to a request and to its reply. The scenario workloads has the same behind real mitmproxy."""

import base64
import json
import random
import socket
from dataclasses import replace

import pytest

from hermesctl.broker import hosts, swapping
from hermesctl.broker.masking import Mask
from hermesctl.broker.swapping import Key, Refused, Request
from hermesctl.contract import broker
from hermesctl.contract.broker import Binding
from hermesctl.contract.desired import Destination

REAL = "real/key+0123456789abcdef"
FAKE = broker.placeholder("KEY", REAL)


def key(kind="lab", **fields):
    return Key(Binding(name="KEY", kind=kind, host="a.example", **{"headers": ["authorization"]} | fields), FAKE, REAL)


def sent(*keys, method="GET", target="/", **headers):
    request = Request(method, target, [(name.replace("_", "-"), value) for name, value in headers.items()])
    swapping.swap(request, keys)
    return request


def basic(password):
    return "Basic " + base64.b64encode(f"me:{password}".encode()).decode()


@pytest.mark.parametrize("seed", range(40))
def test_a_reply_is_masked_alike_wherever_it_is_cut(seed):
    chance = random.Random(seed)
    keys = ["".join(chance.choices("ab", k=chance.randint(8, 20))) for _ in range(2)] + [REAL]
    parts = [*keys, *(each[: chance.randint(1, 7)] for each in keys), *(each[-5:] for each in keys), "a", "\n\n", "é"]
    whole = "".join(chance.choices(parts, k=200)).encode()
    expected = Mask(keys).whole(whole)
    assert (len(expected), [each for each in keys if each.encode() in expected]) == (len(whole), [])
    for largest in (1, 3, 17, 400):
        mask, at, masked = Mask(keys), 0, b""
        while at < len(whole):
            masked += mask.piece(whole[at : (at := at + chance.randint(1, largest))])
        assert masked + mask.piece(b"") == expected


@pytest.mark.parametrize(
    "echo",
    [REAL, REAL.replace("/", "\\/"), "real%2Fkey%2B0123456789abcdef", base64.b64encode(REAL.encode()).decode()[:33]],
)
def test_the_plain_ways_of_writing_a_key_are_masked(echo):
    assert Mask([REAL]).whole(f"<{echo}>".encode()) == f"<{'X' * len(echo)}>".encode()


def test_the_secret_part_of_a_token_is_masked_alone_and_an_event_is_not_held_back():
    mask = Mask(["me@pve!agent=0f3a91c7-d2aa-4be2-9f00-5c1e7a2e91bd"])
    assert mask.piece(b"data: 0f3a91c7-d2aa-4be2-9f00-5c1e7a2e91bd\n\n") == b"data: " + b"X" * 36 + b"\n\n"


@pytest.mark.parametrize(
    ("real", "start"),
    [
        *(("sk-ant-oat01-a1b2c3d4", "sk-ant-oat01-"), ("sk-kimi-a1b2c3d4", "sk-kimi-"), ("xoxb-1-a1b2c3d4", "xoxb-")),
        *(("100000000:AAEa1b2c3d4", "100000000:"), ("me@pve!agent=a1b2c3d4", "me@pve!agent="), ("a1b2c3d4", "")),
    ],
)
def test_a_placeholder_keeps_only_the_public_start_and_outlasts_a_rotation(real, start):
    placeholder = broker.placeholder("MY_KEY", real)
    assert placeholder.partition("brokered-my-key-")[0] == start
    assert placeholder == broker.placeholder("MY_KEY", real.replace("a1b2c3d4", "another-and-longer"))
    assert (broker.is_placeholder(placeholder), broker.is_placeholder(real)) == (True, False)


@pytest.mark.parametrize(
    ("kind", "target", "header", "is_sent"),
    [
        ("lab", "/", "PVEAPIToken={}", True),
        ("model", "/", "Bearer {}", True),
        ("model", "/", "Bearer padding{}", False),
        ("discord", "/", "Bot {}", True),
        ("lab", "/", basic, True),
        ("model", "/", basic, False),
        ("forgejo", "/me/notes.git/info/refs?service=git-receive-pack", basic, True),
        ("forgejo", "/me/notes/git-upload-pack", basic, True),
        ("forgejo", "/api/v1/users/me/tokens", basic, False),
        ("forgejo", "/api/v1/info/refs", basic, False),
        ("forgejo", "/me/notes/info/lfs/../../../../api/v1/users/me/tokens", basic, False),
        ("forgejo", "/api/v1/users/me/tokens?/me/notes/info/refs", basic, False),
    ],
)
def test_a_key_goes_into_its_header_only_in_the_forms_of_its_kind(kind, target, header, is_sent):
    written = header if callable(header) else header.format
    if is_sent:
        assert sent(key(kind), target=target, Authorization=written(FAKE)).headers == [("Authorization", written(REAL))]
    else:
        with pytest.raises(Refused, match=r"list KEY in hermes_broker\.except"):
            sent(key(kind), target=target, Authorization=written(FAKE))


@pytest.mark.parametrize("place", [{"User_Agent": FAKE}, {"target": f"/?key={FAKE}"}, {"target": f"/{FAKE}"}])
def test_a_placeholder_in_any_other_place_is_refused(place):
    with pytest.raises(Refused, match="in that place"):
        sent(key(), Authorization=FAKE, **place)


def test_another_hosts_placeholder_stays_one():
    other = broker.placeholder("OTHER", REAL)
    assert (request := sent(key(), Authorization=other)).headers == [("Authorization", other)]
    assert request.used == []


def test_telegrams_token_goes_only_into_the_start_of_the_path():
    bot = key("telegram", headers=[], address="https://a.example/bot")
    bot = replace(bot, placeholder=f"100000:{FAKE}", value="100000:real")
    for start in ("/bot100000:", "/file/bot100000%3A"):
        assert sent(bot, target=f"{start}{FAKE}/a").target == f"{start.replace('%3A', ':')}real/a"
    with pytest.raises(Refused):
        sent(bot, target=f"/bot100000:{FAKE}/sendMessage?text=/bot100000:{FAKE}/")


@pytest.mark.parametrize(
    "request_",
    [
        *({"method": each} for each in ("POST", "get", "TRACE")),
        *({"target": each} for each in ("/write", "/reader", "/read/../write", "/read/%2e%2e/write", "//read")),
        *({"target": each} for each in ("/read/..%2fwrite", "/read/%252e%252e/a", "/read/..;/a", "/read/..\\a")),
        *({"target": "/read?_method=DELETE"}, {"X_HTTP_Method_Override": "DELETE"}, {"X_Original_URL": "/write"}),
    ],
    ids=str,
)
def test_methods_and_paths_hold_however_a_request_is_spelled(request_):
    limited = key(methods=["GET"], paths=["/read"])
    for allowed in ("/read", "/read/a%20b?c=../d"):
        assert sent(limited, target=allowed, Authorization=FAKE).used == [limited]
    with pytest.raises(Refused):
        sent(limited, **{"target": "/read", "Authorization": FAKE} | request_)


def test_trace_never_gets_a_key():
    with pytest.raises(Refused, match="TRACE would echo KEY"):
        sent(key(), method="TRACE", Authorization=FAKE)


@pytest.mark.parametrize(
    ("kind", "message", "is_swapped"),
    [
        ("discord", {"op": 2, "d": {"token": FAKE, "properties": {"os": FAKE}}}, True),
        ("discord", {"op": 6, "d": {"token": FAKE}}, True),
        ("discord", {"op": 3, "d": {"token": FAKE, "status": FAKE}}, False),
        ("discord", [FAKE], False),
        ("mattermost", {"action": "authentication_challenge", "data": {"token": FAKE}}, True),
        ("mattermost", {"action": "user_typing", "data": {"token": FAKE}}, False),
        ("lab", {"op": 2, "d": {"token": FAKE}}, False),
    ],
)
def test_in_a_websocket_only_the_login_gets_the_token(kind, message, is_swapped):
    assert swapping.in_a_socket(json.dumps(message).encode(), [key(kind)]).count(REAL.encode()) == is_swapped


@pytest.mark.parametrize(
    ("name", "address", "port", "target"),
    [
        ("www.docs.example", "203.0.113.9", 443, "www.docs.example"),
        ("docs.example", "203.0.113.9", 443, None),
        ("evildocs.example", "203.0.113.9", 443, None),
        ("forge.example", "203.0.113.9", 443, None),
        (None, "203.0.113.22", 22, "203.0.113.22"),
        ("other.example", "203.0.113.22", 22, None),
        (None, "203.0.113.9", 22, None),
        ("any.example", "198.51.100.7", 80, "198.51.100.7"),
    ],
)
def test_on_a_closed_internet_a_claimed_name_leads_only_to_that_name(monkeypatch, name, address, port, target):
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda host, _: [(0, 0, 0, "", ({"forge.example": "203.0.113.22"}[host],))]
    )
    listed = {"*.Docs.example": None, "forge.example": 22, "198.51.100.0/24": None}
    allow = [Destination(host=host, port=port) for host, port in listed.items()]
    assert hosts.allowed_target(allow, name, address, port) == target
