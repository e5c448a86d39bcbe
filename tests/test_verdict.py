"""Providers' answers, in the shapes that they really have."""

import json

import pytest

from hermesctl.services.models import verdict
from support import tools

CLASSIFY = """
import json, sys, httpx, openai
from agent.error_classifier import classify_api_error
client, request = openai.OpenAI(api_key="a"), httpx.Request("POST", "http://127.0.0.1")
replies = [httpx.Response(each["status"], text=each["body"], request=request) for each in json.load(sys.stdin)]
print(json.dumps([classify_api_error(client._make_status_error_from_response(each)).reason.value for each in replies]))
"""


def go(kind, message="no", **more):
    return {"type": "error", "error": {"type": kind, "message": message}, **more}


def said(message):
    return {"error": {"message": message}}


def stream(*events):
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events)


def delta(**content):
    return {"choices": [{"delta": content}]}


REPLIES = [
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
    (200, {"choices": None, "base_resp": {"status_code": 1008, "status_msg": "balance exhausted"}}, "quota"),
    (400, said("Your API key has been revoked."), "auth"),
    (400, said("No such model: x"), "entitlement"),
    (400, said("The model x has been decommissioned."), "entitlement"),
    (403, said("This account has been suspended."), "auth"),
    (403, said("Your project does not have access to model x."), "entitlement"),
    (404, said("We know nothing of x."), "entitlement"),
    # None of these may be remembered as broken.
    (400, said("The model x is not available right now."), "unavailable"),
    (404, said("Model x is not loaded."), "unavailable"),
    (404, said("No endpoints found that support tool use."), "bad-reply"),
    (404, said("Invalid URL (POST /chat/completions)"), "unavailable"),
    (404, said("File Not Found"), "unavailable"),
    (404, {"detail": "Not Found"}, "unavailable"),
    (401, go("ModelError", "Model x is not supported for format anthropic"), "bad-reply"),
    (429, said("We are overloaded."), "unavailable"),
    (500, said("tools param requires --jinja flag"), "bad-reply"),
    (400, said("API key not valid. Please pass a valid API key."), "auth"),
    (400, said("User location is not supported for the API use."), "entitlement"),
    (400, said("Model Not Exist"), "entitlement"),
    (400, said("Upstream request failed"), "unavailable"),
    (400, {"error": {"type": "no_db_connection", "message": "No connected db."}}, "auth"),
    (401, go("ModelError", "No provider available"), "unavailable"),
    (403, {"error": "this model requires a subscription"}, "entitlement"),
    (404, go("not_found_error", "model: x"), "entitlement"),
    (404, {"code": "insufficient_credits_for_paid_model", "message": "Your balance is too low."}, "quota"),
    (429, said("Your current subscription plan does not yet include access to x"), "entitlement"),
    # A rule of the account bars the model.
    (404, said("No endpoints available that match your guardrails and your data policy."), "entitlement"),
    (404, said("No endpoints found matching your data policy (Paid model training)."), "entitlement"),
    (404, said("Upstream request failed: No allowed providers are available for this model."), "entitlement"),
    (404, said("All providers have been ignored. Change that in your settings."), "entitlement"),
    (400, said("No provider is available that meets your zero data retention setting."), "entitlement"),
    (403, said("The model `a/b-3.1` is blocked at the organization level."), "entitlement"),
    (403, said("This model has been disabled by your workspace's administrator."), "entitlement"),
    (401, said("key not allowed to access model. This key can only access models=['y']"), "entitlement"),
    (400, said("The model `x` requires terms acceptance."), "entitlement"),
    # Near misses of those.
    (404, said("No endpoints available for x. Try again later. See our privacy policy."), "unavailable"),
    (404, said("No providers are available right now under your routing policy."), "unavailable"),
    (503, said("No endpoints available matching your data policy."), "unavailable"),
    (429, said("No deployments available under the cooldown policy."), "quota"),
    (403, said("The model is blocked for this key until its budget resets."), "quota"),
    (400, said("Your prompt was blocked by our content policy."), "bad-reply"),
    (403, said("Your organization has been disabled for a breach of our usage policy."), "auth"),
    # The provider wants money.
    (400, said("Other apps now draw on your extra usage and not on your plan. Add more, and keep going."), "quota"),
    (400, said("You're out of extra usage."), "quota"),
    (400, {"code": "Arrearage", "message": "Access denied. Make sure that your account is in good standing."}, "quota"),
    (403, said("Your account is suspended due to insufficient balance, please recharge it."), "quota"),
    (403, said("This request is not covered by your plan. Turn on on-demand usage."), "quota"),
    (400, said("You have reached your plan limit."), "quota"),
    (401, said("Add a payment method to go on."), "quota"),
    (403, said("Top up your wallet to go on."), "quota"),
    # Near misses of those.
    (400, said("Extra inputs are not permitted: usage"), "bad-reply"),
    (400, said("Add more messages: the list is empty."), "bad-reply"),
    (400, said("stream_options.include_usage needs stream, and top_p must be up to 1."), "bad-reply"),
    (401, said("Invalid API key. See the usage page for your keys."), "auth"),
]


def reply_of(status, body):
    return {"status": status, "body": body if isinstance(body, str) else json.dumps(body)}


@pytest.mark.parametrize(("status", "body", "expected"), REPLIES)
def test_status(status, body, expected):
    assert verdict.of(reply_of(status, body))[0] == expected


@pytest.mark.parametrize(
    ("body", "retry_after", "text"),
    [
        ({"error": {"type": "usage_limit_reached", "resets_at": 86400}}, None, "the limit resets at 1970-01-02 00:00"),
        (go("GoUsageLimitError", metadata={"limitName": "weekly"}), "3600", "the weekly limit resets at 1970-01-01 01"),
        ({}, "Fri, 02 Jan 1970 03:00:00 GMT", "resets at 1970-01-02 03:00 UTC"),
    ],
)
def test_a_quota_says_when_it_resets(monkeypatch, body, retry_after, text):
    monkeypatch.setattr("time.time", lambda: 0)
    assert text in verdict.of({"status": 429, "body": json.dumps(body), "retry_after": retry_after})[1]


def with_hermes_classifier(venv, home, replies):
    reasons = tools.run(venv / "bin/python", "-c", CLASSIFY, stdin=json.dumps(replies), env={"HERMES_HOME": home})
    return [verdict.of(each | {"reason": reason})[0] for each, reason in zip(replies, json.loads(reasons), strict=True)]


def test_hermes_classifier_changes_none_of_those(hermes_venv, loopback_only, tmp_path):
    found = with_hermes_classifier(hermes_venv, tmp_path, [reply_of(status, body) for status, body, _ in REPLIES])
    assert [(row, got) for row, got in zip(REPLIES, found, strict=True) if got != row[2]] == []


def test_hermes_classifier_knows_a_wording_that_we_do_not(hermes_venv, loopback_only, tmp_path):
    reply = {"status": 400, "body": json.dumps(said("Payment required."))}
    assert (verdict.of(reply)[0], *with_hermes_classifier(hermes_venv, tmp_path, [reply])) == ("bad-reply", "quota")
