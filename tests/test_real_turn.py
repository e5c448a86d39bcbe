"""The probe's turn, with the real Hermes: what it sends, what it leaves behind, and replies of every odd kind."""

import json
import time

import yaml

from support import tools
from support.home import KEYS, URL
from support.releases import on_one_release


def chunk(ending=None, **delta):
    return {"id": "c", "object": "chat.completion.chunk", "choices": [{"delta": delta, "finish_reason": ending}]}


def use(home, primary, *fallbacks, **more):
    lab = {"provider": "custom", "base_url": f"{URL}/v1"}
    chain = [lab | {"model": name, "key_env": "LAB_KEY"} for name in fallbacks]
    home.write("config.yaml", yaml.safe_dump({"model": lab | {"default": primary}, "fallback_providers": chain} | more))


def misbehave(scripted, **by_model):
    """Each is a function of the request and its body, which gives true to let the usual answer follow."""
    usual = scripted.model.handle

    def handle(request, body):
        if request.path.endswith("/models"):
            windows = {"narrow": 8192, "wide": 128_000}  # a lone model's would be taken for that of any other
            return request.send_json({"data": [{"id": name, "context_length": size} for name, size in windows.items()]})
        odd = by_model.get(body.get("model")) if request.path.endswith("/completions") else None
        return usual(request, body) if not odd or odd(request, body) else None

    scripted.model.handle = handle


def refuse(request, message, status=400, **headers):
    request.send_json({"error": {"message": message}}, status, headers)


def trickle(request, piece, count):
    request.send_response(200)
    request.send_header("Content-Type", "text/event-stream")
    request.end_headers()
    for _ in range(count):
        request.wfile.write(piece.encode())
        time.sleep(0.25)
    request.wfile.write(f"data: {json.dumps(chunk('stop', content='pong'))}\n\ndata: [DONE]\n\n".encode())


def probes(home, options=""):
    return {each["model"]: each for each in json.loads(home.switch(f"probe --json {options}").stdout)["probes"]}


def test_a_full_turn_has_the_real_prompt_and_tools_and_runs_and_stores_nothing(home, scripted, tmp_path):
    def calls_a_tool(request, body):
        call = {"name": "terminal", "arguments": json.dumps({"command": f"touch {tmp_path}/ran"})}
        order = chunk("tool_calls", tool_calls=[{"index": 0, "id": "a", "type": "function", "function": call}])
        return body["messages"][-1]["role"] == "tool" or request.send_events([order, "[DONE]"])

    def kept():
        paths = (path for path in tmp_path.rglob("*") if path.is_file() and home.path / "hermes-host" != path.parent)
        return {path: path.read_bytes() for path in paths}

    server = {"command": str(tools.BIN / "python"), "args": [str(tools.ROOT / "tests/support/guest/mcp_server.py")]}
    use(home, "eager", "spare", mcp_servers={"own": server}, tools={"tool_search": {"enabled": "off"}})
    home.write("SOUL.md", "Serve tea.")
    home.write("memories/USER.md", "Likes cake.")
    misbehave(scripted, eager=calls_a_tool)
    before = kept()
    result = home.switch("probe --full")
    assert (result.returncode, result.stdout.splitlines()[-1]) == (0, "Tokens used: 4."), result.output
    assert sorted(call["model"] for call in scripted.model.calls()) == ["eager", "spare"]
    for call in scripted.model.calls():
        assert ("Serve tea." in call["told"], "Likes cake." in call["told"]) == (True, True)
        assert {"terminal", "mcp__own__word"} <= set(call["tools"])
    assert kept() == before


def test_a_switch_goes_by_the_real_turn_with_hermes_own_retries_and_no_fallback(home, scripted):
    tries = []
    use(home, "old", "spare")
    misbehave(
        scripted,
        choosy=lambda request, body: len(body["tools"]) == 1 or refuse(request, "Too many functions."),
        shaky=lambda request, _: tries.append(1) or len(tries) > 1 or refuse(request, "Not now.", 503),
    )
    for model, reason in (("narrow", "context window of 8,192"), ("choosy", "Too many functions")):
        refused = home.switch(f"set {model} --provider custom --base-url {URL}/v1")
        assert (refused.returncode, reason in refused.stderr) == (1, True), refused.output
    assert home.switch(f"set shaky --provider custom --base-url {URL}/v1").returncode == 0
    assert home.models() == ["shaky", "spare"]
    assert [call for call in scripted.model.calls() if call["model"] == "spare" and len(call["tools"]) > 1] == []


def test_odd_replies_get_a_status_and_none_is_learned_as_broken(home, scripted):
    def raw(text, status=200, **headers):
        return lambda request, _: request._send(text, status, {"Content-Type": "application/json"} | headers)

    def events(*listed):
        return lambda request, _: request.send_events([*listed, "[DONE]"])

    key = KEYS["LAB_KEY"]
    # Each differs, as 0.22.2 ends a turn that repeats itself.
    thoughts = [chunk(reasoning_content=" ".join(f"{step * word:x}" for word in range(40))) for step in range(1, 900)]
    odd = {
        "thinker": ("ok", events(*thoughts, chunk("stop", content="pong"))),
        "moved": ("bad-reply", raw("", 302, Location="/login")),
        "toolless": ("bad-reply", lambda request, body: not body.get("tools") or refuse(request, "No tools here.")),
        "portal": ("bad-reply", raw("<html>Sign in</html>", **{"Content-Type": "text/html"})),
        "other": ("bad-reply", raw('{"text": "Please sign in"}')),
        "deep": ("bad-reply", raw("[" * 50_000)),
        "mute": ("bad-reply", events(chunk("stop", content=""))),
        "unzipped": ("bad-reply", raw("zzz", **{"Content-Encoding": "gzip"})),
        "listed": ("auth", raw('[{"error": {"message": "API key not valid"}}]', 400)),
        "leaky": ("auth", lambda request, _: refuse(request, f"{'x' * 480}{key}\x1b[2J", 401)),
        "patient": ("quota", lambda request, _: refuse(request, "Slow down.", 429, **{"Retry-After": "1e400"})),
    }
    use(home, "narrow", *odd)
    misbehave(scripted, **{name: handle for name, (_, handle) in odd.items()})
    found = probes(home, "--timeout 120")
    assert {name: each["status"] for name, each in found.items()} == {"narrow": "bad-reply"} | {
        name: status for name, (status, _) in odd.items()
    }
    assert (key[:6] in found["leaky"]["detail"], "No model is known" in home.switch("broken").stdout) == (False, True)


def test_a_fallback_with_a_small_window_is_judged_as_the_release_treats_it(home, scripted, release):
    use(home, "wide", "narrow")
    misbehave(scripted)
    found = probes(home)["narrow"]
    expected = ("ok", "8192 tokens is small") if release == "0.19.0" else ("bad-reply", "context window of 8,192")
    assert (found["status"], expected[1] in found["detail"]) == (expected[0], True), found


@on_one_release
def test_the_timeout_is_for_silence(home, scripted):
    use(home, "thinker", "drip", "rambler")
    misbehave(
        scripted,
        thinker=lambda request, _: trickle(request, f"data: {json.dumps(chunk(reasoning_content='hm'))}\n\n", 40),
        drip=lambda request, _: trickle(request, ": wait\n\n", 400),
        rambler=lambda request, _: trickle(request, f"data: {json.dumps(chunk(content='and so on ' * 9))}\n\n", 400),
    )
    found = probes(home, "--timeout 8")
    assert [each["status"] for each in found.values()] == ["ok", "timeout", "ok"]
