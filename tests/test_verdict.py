"""Providers' answers, in the shapes that they really have."""

import json

import pytest

from hermesctl.services.models import verdict


def go(kind, message="no", **more):
    return {"type": "error", "error": {"type": kind, "message": message}, **more}


def stream(*events):
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events)


def delta(**content):
    return {"choices": [{"delta": content}]}


@pytest.mark.parametrize(
    ("status", "body", "expected"),
    [
        (400, {"error": {"type": "server_error", "message": "This model requires Global regions"}}, "entitlement"),
        (400, {"detail": "The 'x' model is not supported when using Codex with a ChatGPT account."}, "entitlement"),
        (400, {"error": {"code": 400, "message": "x/y is not a valid model ID"}}, "entitlement"),
        (400, go("MissingSessionID"), "bad-reply"),
        (400, {"detail": "Stream must be set to true"}, "bad-reply"),
        (401, go("AuthError"), "auth"),
        (401, go("CreditsError", "Insufficient balance"), "quota"),
        (401, {"error": {"code": "token_expired"}}, "auth"),
        (402, {"error": {"code": 402, "message": "no"}}, "quota"),
        (403, go("RegionError"), "entitlement"),
        (403, {"model": "kimi-k3"}, "entitlement"),
        (403, "<html>Attention required</html>", "unavailable"),
        (403, {"error": {"code": 403, "message": "Key limit exceeded"}}, "quota"),
        (404, "not here", "unavailable"),
        (408, "", "timeout"),
        (429, go("GoUsageLimitError", "model not available until tomorrow"), "quota"),
        (503, {"error": {"code": 503, "message": "The model is not available"}}, "unavailable"),
        (200, {"error": {"code": 502, "message": "no"}}, "unavailable"),
        (200, stream(delta(content="po"), {"error": {"code": "429", "message": "no"}, "choices": []}), "quota"),
        (200, stream({"type": "response.failed", "response": {"error": {"code": "server_error"}}}), "unavailable"),
        (200, stream(go("overloaded_error")), "unavailable"),
        (200, stream(delta(content=" "), delta(reasoning_content="hm")), "bad-reply"),
        (200, stream({"type": "response.reasoning_text.done", "text": "hm"}), "bad-reply"),
        (200, "<html>Sign in</html>", "bad-reply"),
        (200, stream(delta(content="pong")), "ok"),
        (200, {"candidates": [{"content": {"parts": [{"text": "pong"}]}}]}, "ok"),
    ],
)
def test_status(status, body, expected):
    assert verdict.of({"status": status, "body": body if isinstance(body, str) else json.dumps(body)})[0] == expected


@pytest.mark.parametrize(
    ("body", "retry_after", "said"),
    [
        ({"error": {"type": "usage_limit_reached", "resets_at": 86400}}, None, "the limit resets at 1970-01-02 00:00"),
        (go("GoUsageLimitError", metadata={"limitName": "weekly"}), "3600", "the weekly limit resets at 1970-01-01 01"),
        ({}, "Fri, 02 Jan 1970 03:00:00 GMT", "resets at 1970-01-02 03:00 UTC"),
    ],
)
def test_a_quota_says_when_it_resets(monkeypatch, body, retry_after, said):
    monkeypatch.setattr("time.time", lambda: 0)
    assert said in verdict.of({"status": 429, "body": json.dumps(body), "retry_after": retry_after})[1]
