"""Calls into Hermes, forked from one interpreter that has imported Hermes' libraries. It runs in Hermes' interpreter.

The libraries take two thirds of a call's start. Hermes' own modules cannot be shared, as they read the home and the
variables when they are imported. Each call keeps its own variables, folder, streams and network.
"""

import os
import sys

VARIABLE = "TESTS_FORK_SERVER"  # the server's socket
_LIBRARIES = (
    *("openai", "openai.resources.chat", "openai.resources.responses", "anthropic", "anthropic.resources"),
    *("httpx", "httpcore", "requests", "aiohttp.web", "telegram.ext", "discord.ext.commands", "slack_bolt.async_app"),
    *("mcp", "rich.console", "prompt_toolkit", "jinja2", "jwt"),
)
_CLONE_NEWNET = 0x40000000


def hand_over():
    """At the start of an interpreter. If it is to answer a call, the server does that, and this never returns."""
    is_a_call = sys.orig_argv[1:3] == ["-P", "-c"] and "hermesctl.bridge.serve" in sys.orig_argv[3]
    if not (is_a_call and VARIABLE in os.environ) or "PYTHONPATH" in os.environ:
        return
    import json
    import socket

    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as line:
        if line.connect_ex(os.environ[VARIABLE]):
            return
        call = {"code": sys.orig_argv[3], "argv": sys.orig_argv[4:], "env": dict(os.environ), "user": os.getuid()}
        spaces = [os.readlink(f"/proc/self/ns/{name}") for name in ("mnt", "pid")]  # noqa: PTH115 - pathlib is slow to import
        handles = [0, 1, 2, os.open(".", os.O_RDONLY), os.open("/proc/self/ns/net", os.O_RDONLY)]
        socket.send_fds(line, [json.dumps(call | {"spaces": spaces}).encode()], handles)
        if line.recv(1):
            line.recv(1)  # until the call has ended
            os._exit(0)
    for handle in handles[3:]:
        os.close(handle)


def serve(path):
    import ctypes
    import gc
    import json
    import select
    import signal
    import socket
    from importlib import import_module
    from pathlib import Path

    for name in _LIBRARIES:
        import_module(name)
    gc.freeze()
    own_spaces = [str(Path("/proc/self/ns", name).readlink()) for name in ("mnt", "pid")]
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    server = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    server.bind(path)
    server.listen()
    print(flush=True)
    while sys.stdin not in select.select([server, sys.stdin], [], [])[0]:  # it ends with the test run
        line = server.accept()[0]
        if os.fork():
            line.close()
            continue
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        message, (*streams, folder, network), _, _ = socket.recv_fds(line, 1_000_000, 5)
        call = json.loads(message)
        if (call["spaces"], call["user"]) != (own_spaces, os.getuid()):
            os._exit(0)  # the caller does it itself
        if ctypes.CDLL(None).setns(network, _CLONE_NEWNET):
            os._exit(0)
        line.send(b"1")
        if child := os.fork():
            select.select([line, os.pidfd_open(child)], [], [])  # the call ends, or its caller is killed
            os.kill(child, signal.SIGKILL)
            os._exit(0)
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
        os.fchdir(folder)
        for handle in (*streams, folder, network, line.detach(), server.detach()):
            os.close(handle)
        os.environ.clear()
        os.environ.update(call["env"])
        sys.argv = ["-c", *call["argv"]]
        exec(call["code"], {"__name__": "__main__"})
