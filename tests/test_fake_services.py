"""The fake services as `try` ships them. Other tests use support/guest/scripted_server.py, which builds on them."""

import json
import threading
import urllib.request
from urllib.error import HTTPError

import pytest

from hermes_host.commands.try_.fake_services import OWNER
from hermes_host.commands.try_.fake_services.server import Server


@pytest.fixture
def post():
    def post(path, **body):
        url, headers = f"http://127.0.0.1:{server.server_port}{path}", {"Content-Type": "application/json"}
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(urllib.request.Request(url, json.dumps(body).encode(), headers)) as response:
            return response.read().decode()

    with Server(0) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield post
        server.shutdown()


def test_the_model_repeats_the_first_line_of_the_last_message(post):
    messages = [{"role": "user", "content": "earlier"}, {"role": "user", "content": [{"text": "hello\nagain"}]}]
    expected = {"role": "assistant", "content": "This is the scripted model mine. You said: hello"}
    whole = post("/v1/chat/completions", model="mine", messages=messages)
    assert json.loads(whole)["choices"][0]["message"] == expected
    first, _, last = post("/v1/chat/completions", model="mine", messages=messages, stream=True).strip().split("\n\n")
    assert (json.loads(first.removeprefix("data: "))["choices"][0]["delta"], last) == (expected, "data: [DONE]")
    assert [each["id"] for each in json.loads(post("/v1/models"))["data"]] == ["scripted-fallback", "scripted-primary"]
    with pytest.raises(HTTPError, match="404"):
        post("/api/show")


def test_telegram_carries_a_message_and_its_reply(post):
    since = int(post("/control/telegram/say", text="hello", user=OWNER))
    [update] = json.loads(post("/bot1:a/getUpdates"))["result"]
    assert update["message"]["text"] == "hello"
    assert json.loads(post("/bot1:a/getUpdates", offset=update["update_id"] + 1))["result"] == []
    post("/bot1:a/sendMessage", chat_id=OWNER, text="hi")
    assert json.loads(post("/control/telegram/sent", since=since)) == [{"chat": OWNER, "text": "hi"}]
