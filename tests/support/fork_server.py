"""Programs forked from one interpreter that has imported their libraries. There is one for each Hermes, and one for us.

Starting takes most of a test's time. The modules of Hermes and Ansible cannot be shared, as they read files and
variables when they are imported. What Python compiles for them can. Each fork has the variables, folder, streams and
namespaces of the process that asked for it. The tests in containers start everything cold.
"""

import ast
import atexit
import ctypes
import dataclasses
import gc
import marshal
import os
import re
import runpy
import select
import signal
import socket
import ssl
import struct
import subprocess
import sys
import threading
import time
from contextlib import suppress
from importlib import _bootstrap_external, import_module
from importlib.util import find_spec
from pathlib import Path
from typing import get_args

_OURS = (
    *("click", "dotenv", "jinja2.ext", "jinja2.nativetypes", "jinja2.sandbox", "packaging.specifiers", "argparse"),
    *("cryptography.hazmat.primitives.ciphers", "multiprocessing.queues", "importlib.metadata", "urllib.request"),
    *("hermes_host.compile", "hermesctl.audit", "hermesctl.commands.cli", "hermesctl.commands.switch_model"),
)
_OF_HERMES = (
    *("openai", "openai.resources.chat", "openai.resources.responses", "anthropic", "anthropic.resources"),
    *("httpx", "httpcore", "requests", "aiohttp.web", "telegram.ext", "discord.ext.commands", "slack_bolt.async_app"),
    *("mcp", "rich.console", "rich.table", "prompt_toolkit", "jinja2", "jwt", "dotenv"),
    *("psutil", "croniter", "jsonschema", "fastapi", "sqlite3", "websockets.asyncio.client", "qrcode"),
)
_OF_SOME_RELEASES = ("yaml", "ruamel.yaml", "nemo_relay", "tui_gateway.contracts")  # the last is Hermes' own, of models
_ARGUMENTS, _VARIABLES = 48, 50  # the fields of /proc/self/stat that say where they begin
_libc = ctypes.CDLL(None)


class Compiled:
    """The results of pure functions. A fork notes what it had to compute, and later forks inherit the result."""

    def __init__(self):
        self.functions, self.results, self.read = {}, {}, 0
        self.notes = os.open(f"/proc/self/fd/{os.memfd_create('notes')}", os.O_RDWR | os.O_APPEND)

    def shared(self, name, function):
        def look_up(*arguments):
            if (result := self.results.pop((name, *arguments), None)) is None:  # once, as its user may change it
                result = function(*arguments)
                note = marshal.dumps((name, *arguments))
                os.write(self.notes, struct.pack("I", len(note)) + note)
            return result

        self.functions[name] = function
        return look_up

    def learn(self):
        while self.read < os.fstat(self.notes).st_size:
            [size] = struct.unpack("I", os.pread(self.notes, 4, self.read))
            name, *arguments = key = marshal.loads(os.pread(self.notes, size, self.read + 4))
            self.read += 4 + size
            if key not in self.results:
                self.results[key] = self.functions[name](*arguments)
        gc.freeze()

    def install(self):
        load, compile_pattern, parse = _bootstrap_external._compile_bytecode, re._compiler.compile, ast.parse
        modules = self.shared("module", lambda name, at, source: load(Path(at).read_bytes()[16:], name, at, source))
        patterns, trees = self.shared("pattern", compile_pattern), self.shared("tree", parse)
        methods = self.shared("method", lambda text: compile(text, "<string>", "exec"))

        def load_module(data, name=None, bytecode_path=None, source_path=None):
            if "/site-packages/" in bytecode_path:
                return modules(name, bytecode_path, source_path)
            return load(data, name, bytecode_path, source_path)

        def parse_module(source, *more, **options):
            """At each start, Hermes parses its tools to see which of them register themselves."""
            is_installed = "/site-packages/" in str(options.get("filename")) and len(options) == 1 and not more
            return trees(source) if is_installed else parse(source, *more, **options)

        _bootstrap_external._compile_bytecode, ast.parse = load_module, parse_module
        re._compiler.compile = lambda text, flags=0: (patterns if type(text) is str else compile_pattern)(
            text, int(flags)
        )
        dataclasses.exec = lambda text, *names: exec(methods(text), *names)
        if is_installed("ansible"):
            self.share_the_tables_of_ansible(import_module("yaml"))

    def share_the_tables_of_ansible(self, yaml):
        """Its settings and the routes of its modules are a third of a megabyte of YAML."""
        load = yaml.load
        tables = self.shared("table", lambda text, loader: load(text, getattr(yaml, loader)))

        def load_table(stream, Loader):
            if "/site-packages/" in str(getattr(stream, "name", "")):
                stream = stream.read()
            is_shared = type(stream) is bytes and len(stream) > 50_000 and Loader in vars(yaml).values()
            return tables(stream, Loader.__name__) if is_shared else load(stream, Loader)

        yaml.load = load_table


def build_the_models_of_replies():
    """The providers' libraries put this off until the first reply."""
    chat, responses = import_module("openai.types.chat"), import_module("openai.types.responses")
    unions = (responses.ResponseStreamEvent, import_module("anthropic.types").RawMessageStreamEvent)
    events = [event for union in unions for event in get_args(get_args(union)[0])]
    for model in (chat.ChatCompletion, chat.ChatCompletionChunk, responses.Response, *events):
        model.model_rebuild()


def shorten_the_public_cas():
    """Have one of them stand for all. Loading them takes 50 ms for each client, and no public server is in reach."""
    load, load_defaults = ssl.SSLContext.load_verify_locations, ssl.SSLContext.set_default_verify_paths
    bundles = [import_module("certifi").where(), ssl.get_default_verify_paths().cafile]
    public = [Path(name).read_bytes() for name in bundles if name]
    one = re.search(rb"(?s)-----BEGIN.*?END CERTIFICATE-----", public[0])[0].decode()

    def is_public(name):
        return name and Path(name).is_file() and Path(name).read_bytes() in public

    def load_file(context, cafile=None, capath=None, cadata=None):
        load(context, *((None, capath, one) if is_public(cafile) and not cadata else (cafile, capath, cadata)))

    def load_those_of_the_host(context):
        paths = ssl.get_default_verify_paths()
        load(context, None, paths.capath, one) if is_public(paths.cafile) else load_defaults(context)

    ssl.SSLContext.load_verify_locations, ssl.SSLContext.set_default_verify_paths = load_file, load_those_of_the_host


def serve(path):
    """Return only in a fork, with the call that it is to run."""
    gc.disable()
    if is_installed("hermes_host"):
        for name in _OURS:
            import_module(name)
        import_module("hermes_host.declaration.parse").parse({})  # which builds the models
    else:
        for name in (*_OF_HERMES, *filter(is_installed, _OF_SOME_RELEASES)):
            import_module(name)
        build_the_models_of_replies()
        shorten_the_public_cas()
    (compiled := Compiled()).install()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    server = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    server.bind(path)
    server.listen()
    print(flush=True)
    while sys.stdin not in select.select([server, sys.stdin], [], [])[0]:  # it ends with the test run
        with server.accept()[0] as line:
            compiled.learn()
            if not os.fork():
                server.close()
                return take_over(line)
    os._exit(0)


def is_installed(name):
    return find_spec(name.partition(".")[0]) and find_spec(name)


def take_over(line):
    """Become like the caller, which gets a byte when its work is taken, and then its exit status."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    message, handles, _, _ = socket.recv_fds(line, 1_000_000, 4)
    call = marshal.loads(message)
    caller, user, _ = struct.unpack("3i", line.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    theirs = [Path(f"/proc/{caller}/ns/{name}") for name in ("net", "pid", "mnt")]
    spaces = [os.open(each, os.O_RDONLY) for each in theirs if not each.samefile(f"/proc/self/ns/{each.name}")]
    has_import_hooks = any("meta_path" in path.read_text() for path in customizers(call))  # which would come too late
    if has_import_hooks or user != os.getuid() or any(_libc.setns(space, 0) for space in spaces):
        os._exit(0)  # the caller does it itself
    line.send(b"1")
    if child := os.fork():
        select.select([line, os.pidfd_open(child)], [], [])  # the call ends, or its caller is killed
        os.kill(child, signal.SIGKILL)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        with suppress(BrokenPipeError):
            line.send(marshal.dumps(status))
        os._exit(0)
    for number, stream in enumerate(handles[:3]):
        os.dup2(stream, number)
    os.fchdir(handles[3])
    for handle in (*handles, *spaces):
        os.close(handle)
    os.environ.clear()
    os.environ.update(call["env"])
    sys.argv = call["argv"]
    if sys.argv[1:] == ["gateway", "run"]:
        replace_the_caller(line)
    return call


def customizers(call):
    return [path for folder in call["path"] if folder and (path := Path(folder, "sitecustomize.py")).exists()]


def replace_the_caller(line):
    """Take its place in the list of processes, where Hermes and the audit look for gateways."""
    if os.fork():
        os._exit(0)
    os.setsid()
    line.recv(1)  # until the caller is gone
    sys.orig_argv = [sys.executable, str(Path(sys.executable).with_name("hermes")), *sys.argv[1:]]
    show_in_proc(_ARGUMENTS, sys.orig_argv)
    show_in_proc(_VARIABLES, map("=".join, os.environ.items()))


def run(call):
    """Do as the interpreter does, but for taking all its modules apart at the end."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):  # the server's have noted what kind of file they are
        errors = getattr(sys, name).errors
        stream = os.fdopen(number, "w" if number else "r", 1, errors=errors, newline="\n", closefd=False)
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)
    time.tzset()
    gc.enable()
    sys.path[:0] = call["path"]
    if customizers(call):
        sys.modules.pop("sitecustomize", None)
        import_module("sitecustomize")
    try:
        if call["code"] is None:
            runpy.run_path(sys.argv[0], run_name="__main__")
        else:
            exec(call["code"], {"__name__": "__main__"})
    except SystemExit as end:
        if not isinstance(end.code, int | None):
            raise
        status = end.code or 0
    else:
        status = 0
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


def show_in_proc(field, words):
    """Overwrite what this process was started with, as setproctitle does. `start` has left the room for it."""
    start, end = map(int, Path("/proc/self/stat").read_text().rpartition(")")[2].split()[field - 3 : field - 1])
    (ctypes.c_char * (end - start)).from_address(start).raw = os.fsencode("\0".join(words)).ljust(end - start, b"\0")


def start(venv, path, *inside):
    """In the tests' interpreter. The server prints a line when it is ready, and ends when its input is closed."""
    words = ["-IB", Path(__file__).name, ""]
    words[-1] = "." * (len(os.fsencode(f"{venv}/bin/hermes gateway run")) - len(" ".join(words)))
    return subprocess.Popen(
        [*inside, venv / "bin/python", *words],
        cwd=Path(__file__).parent,
        env=os.environ | {"SOCKET": str(path), "ROOM": "." * 50_000},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )


if __name__ == "__main__":
    run(serve(os.environ["SOCKET"]))
