"""switch-model probe, with the real Hermes."""

import json

from support.home import CONFIG, KEYS, URL

REGION = {"status": 400, "body": {"error": {"type": "server_error", "message": "This model requires Global regions"}}}


def statuses(result):
    return [each["status"] for each in json.loads(result.stdout)["probes"]]


def test_each_slot_gets_one_call_with_its_own_key_and_wire_format(home, scripted, release):
    result = home.switch("probe --json")
    assert (result.returncode, statuses(result)) == (0, ["ok"] * 5)
    assert set(json.loads(result.stdout)["probes"][0]) == {"provider", "model", "status", "seconds", "detail", "tokens"}
    go = ("/go/v1/chat/completions", KEYS["OPENCODE_GO_API_KEY"])
    assert sorted((call["model"], call["path"], call["key"]) for call in scripted.model.calls()) == [
        ("glm-5.3", *go),
        ("gpt-6-luna", "/codex/responses", home.token),
        ("kimi-k3", *go),
        ("lab-model", "/lab/v1/chat/completions", KEYS["LAB_KEY"]),
        ("qwen3.8-max", *go) if release == "0.19.0" else ("qwen3.8-max", "/go/v1/messages", go[1]),
    ]
    assert [call["tools"] for call in scripted.model.calls()] == [["note"]] * 5
    assert home.switch("set qwen3.8-max").returncode == 0
    assert [call["path"] for call in scripted.model.calls(5) if call["model"] == "qwen3.8-max"] == ["/go/v1/messages"]


def test_failures_are_told_apart_and_only_entitlement_is_learned(home, scripted):
    login = (home.path / "auth.json").read_text()
    scripted.model.script(
        **{
            "gpt-6-luna": {"status": 429, "body": {"error": {"type": "usage_limit_reached", "resets_at": 4102444800}}},
            "kimi-k3": {"status": 401, "body": {"error": {"message": f"Bad: {KEYS['OPENCODE_GO_API_KEY']}"}}},
            "glm-5.3": REGION,
            "qwen3.8-max": {"text": ""},
            "lab-model": {"drop": True},
        }
    )
    result = home.switch("probe --json")
    assert (result.returncode, statuses(result)) == (1, ["quota", "auth", "entitlement", "bad-reply", "unavailable"])
    assert "resets at 2100-01-01" in result.stdout
    assert len(scripted.model.calls()) == 5
    assert (home.path / "auth.json").read_text() == login
    assert [entry["model"] for entry in json.loads(home.switch("broken --json").stdout)["broken"]] == ["glm-5.3"]
    refused = home.switch("set glm-5.3 --no-probe")
    assert (refused.returncode, "since 20" in refused.stderr, "Global regions" in refused.stderr) == (1, True, True)
    assert "entitlement, 20" in home.switch("show").stdout

    scripted.model.script()
    assert home.switch("probe glm-5.3").returncode == 0
    assert "No model is known" in home.switch("broken").stdout


def test_a_hang_a_missing_key_and_a_missing_login(home, scripted):
    (home.path / "auth.json").unlink()
    home.write(".env", f"LAB_KEY=x\nOPENCODE_GO_BASE_URL={URL}\n")
    scripted.model.script(**{"lab-model": {"delay": 30}})
    result = home.switch("probe --json --timeout 8")
    assert statuses(result) == ["no-credential"] * 4 + ["timeout"]
    assert "hermes auth add openai-codex" in result.stdout


def test_a_login_that_is_due_skips_only_its_own_entry_and_is_never_refreshed(home, scripted):
    home.log_in(valid_for=30)
    login = (home.path / "auth.json").read_text()
    home.write("config.yaml", CONFIG.partition("  - {provider: opencode-go, model: glm")[0])
    assert statuses(home.switch("probe --json")) == ["skipped", "ok"]
    assert statuses(home.switch("probe --full --json")) == ["skipped", "ok"]
    assert statuses(home.switch("set kimi-k3 --json")) == ["ok", "skipped"]
    assert (home.path / "auth.json").read_text() == login
    assert {call["model"] for call in scripted.model.calls()} == {"kimi-k3"}


def test_a_credential_that_hermes_has_set_aside_is_a_quota(home):
    home.log_in(last_status="exhausted", last_status_at=1, last_error_code=429, last_error_reset_at=4102444800)
    assert statuses(home.switch("probe gpt-6-luna --json")) == ["quota"]


def test_a_list_is_marked_unproven(home):
    assert "scripted-primary   unproven" in home.switch("list custom").stdout
    assert "unproven" in home.switch("list --provider opencode-go").stdout
