"""A plugin that does what a gateway does by itself from 0.22.5, as no such build can be had.

It serves Hermes' real dashboard app inside the gateway's process, on loopback at a port that the kernel chooses, and
names that as `api_origin` on the control socket. The file `listener` in the home says how it is to misbehave.
"""

import builtins
import os
import socket
import sys
import threading
from pathlib import Path

HOME = Path(os.environ["HERMES_HOME"])


def register(_):
    if sys.argv[-2:] != ["gateway", "run"]:
        return
    import uvicorn
    from gateway import control_socket
    from hermes_cli import web_server

    builtins.Path = Path  # this build's sessions have an annotation that only Python 3.14 leaves unread

    def fault():
        return (HOME / "listener").read_text()

    async def app(scope, receive, send):
        with (HOME / "listener.log").open("a") as log:
            print(scope["path"], file=log)
        token = web_server._SESSION_TOKEN.encode()
        if fault() == "open http" and scope["type"] == "http":
            scope["headers"].append((b"x-hermes-session-token", token))
        if fault() == "open websocket" and scope["type"] == "websocket":
            scope["query_string"] = b"token=" + token
        # Upstream withholds the token from the first page by a switch that this build lacks.
        page = HOME / "pages/index.html"
        page.write_text("<head></head>" if fault() == "token" else "Without a head, nothing is put in.")
        await web_server.app(scope, receive, send)

    listener, globals()["other"] = (socket.create_server(("127.0.0.1", 0)) for _ in range(2))
    other_port = globals()["other"].getsockname()[1]
    web_server.app.state.bound_host, web_server.app.state.bound_port = listener.getsockname()
    server = uvicorn.Server(uvicorn.Config(app, lifespan="off", log_config=None))
    threading.Thread(target=server.run, args=[[listener]], daemon=True).start()
    (HOME / "ports").write_text(f"{listener.getsockname()[1]} {other_port}")
    handle = control_socket.GatewayControlServer.handle_request_line

    def with_the_origin(self, line):
        origin = f'"result": {{"api_origin": "http://127.0.0.1:{listener.getsockname()[1]}", '
        return handle(self, line).replace(b'"result": {', origin.encode(), 1)

    control_socket.GatewayControlServer.handle_request_line = with_the_origin
