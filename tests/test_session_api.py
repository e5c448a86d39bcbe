"""The gateway's own listener of Hermes 0.22.5 and later, which a plugin adds to the real gateway of 0.22.2."""

import json
import os
import re
import socket
import threading
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import pytest

from hermes_host.commands.try_.fake_services.model import SIGNATURE
from hermesctl.base import envfile, files, tree, yamlfile
from hermesctl.base.errors import Failure
from hermesctl.services.gateway import session_api
from support import declare, findings, gateway, tools
from support.home import URL
from support.lab import call, eventually

GUEST = 222
# Only this check, as the whole audit would take seconds for each fault.
LISTENING = """
import json
from hermesctl import audit
from hermesctl.hermes import agent
found = audit.run(agent.find(), checks=[audit.access.listening], parts=["gate", "declared"])
print(json.dumps([[each.id, each.message] for each in found]))
"""


@pytest.mark.later
@pytest.mark.parametrize("release", ["0.22.2"], scope="session")
def test_that_listener_alone_is_accepted_while_it_lets_in_neither_a_local_program_nor_a_guest(apart, scripted):
    def with_the_fault(fault):
        home.write("listener", fault)
        found = json.loads(tools.run(*home.inside, tools.BIN / "python", "-c", LISTENING, env=home.env))
        findings.note(name for name, _ in found)
        return " ".join(f"{name}: {message}" for name, message in found if name != "access.port")

    home, chat = apart, {"telegram": {"owners": [111], "guests": [GUEST]}}
    config = declare.desired(posture="guests", version="0.22.0", chat=chat).config
    (empty := home.path.parent / "empty").mkdir()
    own = {
        "model": {"provider": "custom", "default": "mine", "base_url": f"{URL}/v1"},
        "platforms": {"telegram": {"extra": {"base_url": f"{URL}/bot"}}},
        "plugins": {"enabled": ["session_api"]},
        "terminal": {"cwd": str(empty)},
    }
    home.write("config.yaml", yamlfile.dump(tree.merged(config.home, own)))
    variables = {
        "TELEGRAM_BOT_TOKEN": "1:token",
        "HERMES_TELEGRAM_DISABLE_FALLBACK_IPS": "1",
        "TERMINAL_CWD": str(empty),
    }
    home.write(".env", envfile.render(config.env | variables | {"HERMES_WEB_DIST": str(home.path / "pages")}))
    home.write("plugins/session_api/plugin.yaml", "name: session_api")
    home.write("plugins/session_api/__init__.py", (tools.ROOT / "tests/support/session_api_plugin.py").read_text())
    home.write("pages/assets/none", "")
    home.write("listener", "")
    gateway.start(home)
    port, other_port = (home.path / "ports").read_text().split()

    for tool, arguments in (
        ("web_extract", {"urls": [f"http://127.0.0.1:{port}/api/config"]}),
        ("vision_analyze", {"image_url": f"http://localhost:{port}/", "question": "What is it?"}),
    ):
        since = scripted.telegram.say(call(tool, **arguments), GUEST)
        [reply] = eventually(lambda at=since: [m["text"] for m in scripted.telegram.sent(at) if SIGNATURE in m["text"]])
        assert re.search("(?i)blocked|private|unsafe", reply), reply
        eventually(lambda: not files.read_json(home.path / "gateway_state.json")["active_agents"])
    assert not (home.path / "listener.log").exists(), "a guest's tool has reached the listener"

    about_ports = [each for each in home.audit("--posture guests")[1] if each.startswith(("access.", "audit."))]
    assert about_ports == [f"access.port: The gateway listens on port {other_port} of 127.0.0.1."]
    assert with_the_fault("").startswith("access.effective: the gateway's own listener: whoever has a ticket")
    opened = "access.listener: At the gateway's own listener, any local program "
    assert with_the_fault("open http") == opened + "reads the config, lists the keys, reads the chats."
    assert with_the_fault("open websocket") == opened + "opens a session."
    assert with_the_fault("token") == opened + "gets the session token from the first page."


@pytest.fixture
def control_socket(tmp_path_factory):
    """A home in which this process answers as a gateway would."""
    home = tmp_path_factory.mktemp("h")
    with socket.create_server(str(home / "gateway.sock"), family=socket.AF_UNIX) as server:
        (home / "gateway.sock").chmod(0o600)

        def answer_once(text):
            def answer():
                with server.accept()[0] as line:
                    line.recv(1000)
                    line.sendall(text)

            threading.Thread(target=answer, daemon=True).start()

        yield SimpleNamespace(home=home, answer_once=answer_once)


ORIGIN = b'{"ok": true, "result": {"api_origin": "http://127.0.0.1:40000"}}\n'


@pytest.mark.parametrize(
    ("answer", "pid", "expected"),
    [
        (ORIGIN, os.getpid(), ("127.0.0.1", 40000)),
        (ORIGIN, 1, None),
        *((odd, os.getpid(), None) for odd in (b"", b"[]\n", b'{"result": {}}\n', b'{"result": {"api_origin": 1}}\n')),
    ],
    ids=["the gateway", "another process", "nothing", "a list", "an earlier release", "a number"],
)
def test_only_the_gateways_own_word_names_the_listener(control_socket, answer, pid, expected):
    control_socket.answer_once(answer)
    assert session_api.address(control_socket.home, pid) == expected


def test_a_control_socket_for_everyone_is_a_way_in_and_a_listener_that_we_do_not_understand_does_not_pass(
    control_socket, monkeypatch
):
    monkeypatch.setattr(session_api, "_SECONDS", 0.2)
    with pytest.raises(Failure, match="is not ready"):
        session_api.open_to_strangers(control_socket.home, ("127.0.0.1", 1))
    for of_the_websocket, of_the_others in ((404, 404), (403, 404), (500, 401)):
        statuses = defaultdict(lambda status=of_the_others: status, {"/api/ws": of_the_websocket})
        monkeypatch.setattr(session_api, "_ask", lambda _, path, *__, known=statuses: (known[path], b""))
        with pytest.raises(Failure, match="neither serves nor refuses"):
            session_api.open_to_strangers(control_socket.home, ("127.0.0.1", 1))
    Path(control_socket.home, "gateway.sock").chmod(0o666)
    assert session_api.open_to_strangers(control_socket.home, ("127.0.0.1", 1)) == [
        "may ask the control socket for a ticket"
    ]
