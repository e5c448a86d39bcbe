"""What keeps a rehearsal from having effects, and notes the files that its result depends on.

Merely reading its config makes Hermes create folders, tidy .env and back up a broken file.
"""

import errno
import ipaddress
import os
import stat
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

from hermesctl.bridge import api

REFUSAL = "a rehearsal"  # begins each of our errors, of which Hermes passes on only the text
_CHANGES = {"os.chown", "os.link", "os.remove", "os.rename", "os.rmdir", "os.symlink", "os.truncate", "os.utime"}
_CALLS_OUT = {"socket.bind", "socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"}
_NO_INPUTS = ("/dev/", "/proc/", "/sys/")
_real_stat = os.stat

scratch = Path(tempfile.mkdtemp(prefix="hermes-rehearsal-"))
first_environment = dict(os.environ)
callers: list[threading.Thread] = []  # for each refused call, its thread
_inputs: dict[str, bool] = {}  # by path, whether it was listed
opened: set[str] = set()  # the files that Hermes has tried to read


def set_up() -> None:
    os.environ["TMPDIR"] = os.environ["TERMINAL_TEMP_DIR"] = tempfile.tempdir = str(scratch)
    sys.dont_write_bytecode = True  # or an import would leave an empty __pycache__ beside each plugin and hook
    sys.addaudithook(_watch_files)
    for name in ("mkdir", "chmod"):  # Hermes takes a refusal of these for a fault
        setattr(os, name, _only_in_scratch(getattr(os, name)))
    for name in ("stat", "lstat", "access"):
        setattr(os, name, _noting(getattr(os, name)))
    api.replace(ensure_hermes_home=lambda *_, **__: None)


def go_offline() -> None:
    def refuse(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _CALLS_OUT and not (event == "socket.getaddrinfo" and _is_an_address(arguments[0])):
            if event != "socket.bind":
                callers.append(threading.current_thread())
            raise PermissionError(errno.EPERM, f"{REFUSAL} calls nobody")

    sys.addaudithook(refuse)


@contextmanager
def without_programs() -> Iterator[None]:
    """Refuse to start programs, which are beyond the reach of the other guards."""
    is_refused = True

    def refuse(event: str, _: tuple[Any, ...]) -> None:
        if is_refused and event in ("subprocess.Popen", "os.system", "os.posix_spawn"):
            raise PermissionError(errno.EPERM, f"{REFUSAL} starts no program here")

    sys.addaudithook(refuse)  # a hook cannot be removed
    try:
        yield
    finally:
        is_refused = False


def depends_on(path: object, *, is_listed: bool = False) -> None:
    if isinstance(path, str | Path):
        name = str(path)
        if not name.startswith("/") or name.endswith("/"):  # there are thousands, and pathlib is slow
            name = str(Path(name).absolute())
        if not _is_scratch(name):
            _inputs[name] = is_listed or _inputs.get(name, False)


def looked_for(folder: Path) -> list[str]:
    """Return each path under this folder that Hermes has looked for, whether or not it is there."""
    prefix = f"{folder}/"
    return [name for name in list(_inputs) if name.startswith(prefix)]


@contextmanager
def without_inputs() -> Iterator[None]:
    """Note no new input. It is for files that change with every message, which would never let a result be reused."""
    before = len(_inputs)
    try:
        yield
    finally:
        while len(_inputs) > before:
            _inputs.popitem()


def tear_down() -> dict[str, bool]:
    """Remove the scratch folder, and return the inputs."""
    # The gateway saves this at each message. A later release's terminal reads it only to learn who the gateway is.
    inputs = {name: is_listed for name, is_listed in _inputs.items() if not name.endswith("/gateway_state.json")}
    for name in [name for name in inputs if name.endswith(".pyc")]:  # Python looks at the source unseen
        with suppress(ValueError):
            inputs[source_from_cache(name)] = False
    for folder, _, names in os.walk(scratch, topdown=False):  # by their full paths, which the guard lets through
        for name in names:
            Path(folder, name).unlink(missing_ok=True)
        with suppress(OSError):
            Path(folder).rmdir()
    return inputs


def _watch_files(event: str, arguments: tuple[Any, ...]) -> None:
    if event in ("os.listdir", "os.scandir"):
        depends_on(arguments[0], is_listed=True)
    elif event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR | os.O_CREAT):
        depends_on(arguments[0])
        opened.add(str(arguments[0]))
        with suppress(FileNotFoundError):
            if not isinstance(arguments[0], int) and stat.S_ISFIFO(_real_stat(arguments[0]).st_mode):
                raise RuntimeError(f"{arguments[0]} is a pipe, which Hermes would wait on for ever")
    elif event in _CHANGES or event in ("open", "sqlite3.connect"):
        target = arguments[1] if event in ("os.link", "os.rename", "os.symlink") else arguments[0]
        if not (isinstance(target, int) or _is_scratch(os.fsdecode(target)) or target == ":memory:"):
            raise PermissionError(errno.EPERM, f"{REFUSAL} changes nothing")


def _is_scratch(name: str) -> bool:
    return name.startswith((str(scratch), *_NO_INPUTS))


def _is_an_address(host: Any) -> bool:
    with suppress(ValueError, TypeError):
        return bool(ipaddress.ip_address(os.fsdecode(host)))  # as bytes, any name of 4 or 16 letters would be one
    return False


def _only_in_scratch(change: Callable[..., None]) -> Callable[..., None]:
    return lambda path, *more, **options: change(path, *more, **options) if _is_scratch(str(path)) else None


def _noting(original: Callable[..., Any]) -> Callable[..., Any]:
    def noted(path: Any, *more: Any, **options: Any) -> Any:
        depends_on(path)
        return original(path, *more, **options)

    return noted
