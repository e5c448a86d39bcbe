"""The recogniser finds credentials of each kind, and leaves alone what only resembles one."""

import random
import string
import time

import pytest

from hermesctl.base import credentials, redact

_CHANCE = random.Random(1)


def drawn(length, alphabet=string.ascii_letters + string.digits):
    return "".join(_CHANCE.choices(alphabet, k=length))


def hexadecimal(length):
    return drawn(length, "0123456789abcdef")


def uuid():
    return "-".join(map(hexadecimal, (8, 4, 4, 4, 12)))


# What stands before the random part, how that is drawn, and what follows it.
KEYS = [
    ("ghp_", lambda: drawn(36), ""),
    ("github_pat_", lambda: f"{drawn(22)}_{drawn(59)}", ""),
    ("glpat-", lambda: drawn(20), ""),
    ("sk-or-v1-", lambda: hexadecimal(64), ""),
    ("sk-ant-api03-", lambda: drawn(95, string.ascii_letters + string.digits + "-_"), ""),
    ("sk_live_", lambda: drawn(24), ""),
    ("hf_", lambda: drawn(34, string.ascii_letters), ""),
    ("xoxb-1234567-7654321-", lambda: drawn(24), ""),
    ("AKIA", lambda: drawn(16, string.ascii_uppercase + "234567"), ""),
    ("AIza", lambda: drawn(35), ""),
    ("tskey-auth-", lambda: f"{drawn(12)}-{drawn(32)}", ""),
    ("npm_", lambda: drawn(36), ""),
    ("eyJ", lambda: f"{drawn(20)}.eyJ{drawn(40)}.{drawn(43)}", ""),
    ("https://chat.example/bot123456789:AA", lambda: drawn(33), "/getMe"),
    ("MT", lambda: f"{drawn(24)}.{drawn(6)}.{drawn(38)}", ""),
    ("agent@pve!lab=", uuid, ""),
    (
        "hermes@pve!lab=",
        lambda: "-".join(drawn(length, string.digits) for length in (8, 4, 4, 4)) + "-fcdb86250692",
        "",
    ),
    ("postgres://me:", lambda: drawn(10), "@db/notes"),
    ("redis://:", lambda: drawn(10), "@cache"),
    ("https://", lambda: hexadecimal(40), "@forge.example/me/brain.git"),
    ("https://search.example/mcp?profile=a&tavilyApiKey=", lambda: drawn(20), "&b=c"),
    ("https://hooks.slack.com/services/T0AAA/B0BBB/", lambda: drawn(24), ""),
    ("https://discord.com/api/webhooks/123456789012345678/", lambda: drawn(68), ""),
    ("https://hc-ping.com/", uuid, ""),
    ("http://home.example:8123/api/webhook/", lambda: drawn(24), ""),
    ("Authorization: Bearer ", lambda: drawn(30), ""),
    ("export FORGE_TOKEN=", lambda: hexadecimal(40), ""),
    ('{"refresh_token": "', lambda: hexadecimal(32), '"}'),
    ("**API key:** `", lambda: hexadecimal(32), "`"),
    ("The router's password is ", lambda: f"k7{drawn(12)}9q", ""),
    ("PrivateKey = ", lambda: f"{drawn(43)}=", ""),
    ("wiki --api-key ", lambda: hexadecimal(32), " --quiet"),
    ("<ApiKey>", lambda: hexadecimal(32), "</ApiKey>"),
    ("| API key | ", lambda: hexadecimal(32), " |"),
    ("AccountName=lab;AccountKey=", lambda: f"{drawn(86)}==", ";"),
    ("Server=db;Pwd=", lambda: f"k7{drawn(12)}9q", ";"),
    ("me:", lambda: f"k7{drawn(12)}9q", "@tcp(db:3306)/notes"),
    ("sshpass -p ", lambda: f"k7{drawn(12)}9q", " ssh nas"),
    ("curl -u me:", lambda: f"k7{drawn(12)}9q", " nas"),
    ('{"auths": {"forge.example": {"auth": "', lambda: drawn(32), '"}}}'),
    ("Cookie: theme=dark; session=", lambda: drawn(32), ";"),
    ("https://functions.example/mcp?code=", lambda: drawn(54), ""),
    ("https://calendar.example/calendar/ical/me/private-", lambda: hexadecimal(32), "/basic.ics"),
]
HARMLESS = [
    f"Fixed in commit {hexadecimal(40)}, image sha256:{hexadecimal(64)}, job {uuid()}.",
    f"https://forge.example/me/wiki/commit/{hexadecimal(40)}?token=$TOKEN",
    f"https://docs.example/document/d/{drawn(44)}/edit?key=created_at",
    f"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5{drawn(48)} sk-ssh-ed25519@openssh.com sk-ecdsa-sha2-nistp256@openssh.com",
    f"PublicKey = {drawn(43)}=",
    "AKIA" + "IOSFODNN7EXAMPLE",
    "GITHUB_TOKEN=ghp_" + "x" * 36,
    "ghp_" + "0" * 36,
    "me@pve!a=aaaaaaaa-bbbb-cccc-dddd-eeeeeeeeeeee me@pve!a=12345678-1234-1234-1234-123456789abc",
    "OPENAI_API_KEY=sk-" + "your-key-goes-here-1234",
    "sk-" + "1234567890abcdef",
    f"sk-proj-{drawn(20)}...",
    "postgres://user:password@db postgres://postgres:postgres@db https://me:${PASSWORD}@db https://me:<password>@db",
    "ssh://git@forge.example:2222/me/brain.git",
    f"https://ci.example/graph/badge.svg?token={drawn(10)}",
    "Authorization: Bearer YOUR_ACCESS_TOKEN_1",
    "token = base64.urlsafe_b64encode(raw); password = settings.password2; secret = getClientSecretV2",
    "xai-grok-4-fast-reasoning-0709 hf_hub_download_with_retry2 task-force-2025-01-01-report",
    "The password is required. password: secret123",
    f"https://api.example/list?pageToken={drawn(30)} next_page_token: {drawn(30)}",
    f"signingkey = {hexadecimal(16).upper()}",
    f"SHOP_PUBLISHABLE_KEY=pk_test_{drawn(24)}",
    "sk-" + "1234567890abcdef" * 2,
    "ghp_" + "1234567890" + string.ascii_lowercase,
    "last_pass: 2026-01-01T10:20:30Z; date -u 2026-01-01T10:20:30.123Z; docker run -u hermes:operators",
    f"cat token | sha256sum >token>{hexadecimal(32)}",
]


@pytest.mark.parametrize(("before", "draw", "after"), KEYS, ids=[each[0] for each in KEYS])
def test_a_key_is_found_and_hidden(before, draw, after):
    for _ in range(30):
        key = draw()
        shown = redact.without_keys(f"Note: {before}{key}{after} (keep)")
        assert key[-8:] not in shown
        assert shown.startswith("Note: ")
        assert shown.endswith(f"{after} (keep)")


@pytest.mark.parametrize("text", HARMLESS, ids=range(len(HARMLESS)))
def test_what_only_resembles_a_key_is_left_alone(text):
    assert credentials.find(text) == []


@pytest.mark.parametrize("piece", ["a", "1", "aB", "sk-", "eyJ", "://a:", "token=", "?key", "--", "M.", "password:"])
def test_no_text_takes_long(piece):
    started = time.process_time()
    credentials.find("sk-" + piece * 50_000 + "Z9Z9 :// token . hook")
    assert time.process_time() - started < 3
