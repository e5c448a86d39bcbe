"""Running commands, and giving up root before touching anything that the agent controls."""

import json
import logging
import os
import pwd
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeVar

from hermesctl.base.errors import Failure

Command = Sequence[str | Path]
Result = subprocess.CompletedProcess[str]

# What reading under /proc/PID raises for a process that has ended, or is another user's.
GONE = (FileNotFoundError, ProcessLookupError, PermissionError)

_T = TypeVar("_T")
_U = TypeVar("_U")


def in_a_thread(work: Callable[[], _T]) -> Future[_T]:
    """Start work that only waits or computes. It must open no file, as `acting_as` changes the rights of all threads.

    A pool would not do: its idle threads would be about at each fork, and an exit would wait for its busy ones.
    """
    future: Future[_T] = Future()

    def run() -> None:
        with suppress(InvalidStateError):  # it was cancelled
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def then(first: Future[_T], convert: Callable[[_T], _U]) -> Future[_U]:
    """Return the future of the converted result. `convert` runs in a thread, and a cancellation reaches `first`."""
    future = in_a_thread(lambda: convert(first.result()))
    future.add_done_callback(lambda _: first.cancel())
    return future


def attempt(command: Command, **options: Any) -> Result:
    """Run a command to its end, whatever its exit status."""
    running = start(command, **options)
    try:
        return running.result()
    finally:
        running.cancel()  # if we were interrupted


def start(
    command: Command,
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | str = "/",
    stdin: str = "",
    timeout: float = 1800,
    errors: str = "replace",
) -> Future[Result]:
    """Start a command. Cancelling the future kills it. `env` replaces the whole environment."""
    user, group = _borrowed_ids()
    pipe = subprocess.PIPE
    try:
        child = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, env=env, cwd=cwd, user=user, group=group
        )
    except OSError as error:
        raise Failure(f"{command[0]} cannot be started ({error.strerror}).") from None

    def wait() -> Result:
        try:
            streams = child.communicate(stdin.encode(errors="surrogateescape"), timeout)
        except subprocess.TimeoutExpired:
            child.kill()
            raise Failure(f"{Path(command[0]).name} did not finish within {timeout:g} s.") from None
        # Decoded here, as text mode would change line ends.
        return subprocess.CompletedProcess(command, child.returncode, *(each.decode(errors=errors) for each in streams))

    future = in_a_thread(wait)
    future.add_done_callback(lambda _: child.kill())
    return future


def output(command: Command, *, env: Mapping[str, str] | None = None, cwd: Path | str = "/") -> str:
    """Run a command that must succeed, with `env` added to our environment."""
    result = attempt(command, env={**os.environ, "LC_ALL": "C.UTF-8", **(env or {})}, cwd=cwd)
    if result.returncode:
        reason = last_lines(result.stderr or result.stdout)
        raise Failure(f"{Path(command[0]).name} failed with status {result.returncode}:\n{reason}")
    return result.stdout


@contextmanager
def streaming(command: Command, env: Mapping[str, str] | None = None) -> Iterator[IO[bytes]]:
    """Yield the output of a command that must succeed, to be read to its end."""
    user, group = _borrowed_ids()
    pipe, null = subprocess.PIPE, subprocess.DEVNULL
    with (
        os.fdopen(os.memfd_create("errors"), "w+", errors="replace") as errors,  # a pipe could fill up
        subprocess.Popen(
            command, stdin=null, stdout=pipe, stderr=errors, env=env, cwd="/", user=user, group=group
        ) as child,
    ):
        assert child.stdout
        yield child.stdout
        if child.wait():
            errors.seek(0)
            raise Failure(f"{command[0]} failed: {last_lines(errors.read(), 1)}")


def _borrowed_ids() -> tuple[int | None, int | None]:
    # Inside acting_as only the effective ids have changed. A child must not be able to take root back.
    return (os.geteuid(), os.getegid()) if os.geteuid() != os.getuid() else (None, None)


def in_a_fork(work: Callable[[], Any]) -> Future[Any]:
    """Start work of our own on another core, with rights of its own. The result must be JSON.

    A fork has none of our threads, so `work` must not wait for a future that is older than the fork.
    """
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            with os.fdopen(writer, "w") as stream:
                try:
                    outcome = {"result": work()}
                except Failure as failure:
                    outcome = {"failure": str(failure)}
                stream.write(json.dumps(outcome))
        except Exception:
            logging.getLogger(__name__).exception("A fork has crashed.")
        finally:
            os._exit(0)
    os.close(writer)

    def wait() -> Any:
        with os.fdopen(reader) as stream:
            written = stream.read()
        os.waitpid(child, 0)
        try:
            outcome = json.loads(written)
        except ValueError:
            raise Failure("A process of hermesctl ended without a result. The host may be short of memory.") from None
        if "failure" in outcome:
            raise Failure(outcome["failure"])
        return outcome["result"]

    return in_a_thread(wait)


def last_lines(text: str, count: int = 15) -> str:
    return "\n".join(text.strip().splitlines()[-count:])


@contextmanager
def acting_as(user: pwd.struct_passwd) -> Iterator[None]:
    """Have only this user's rights for a while, so that a planted link leads nowhere new."""
    if os.geteuid() == user.pw_uid:
        yield
        return
    group, groups = os.getegid(), os.getgroups()
    _join_groups(user)
    os.setegid(user.pw_gid)
    os.seteuid(user.pw_uid)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(group)
        os.setgroups(groups)


def become(user: pwd.struct_passwd) -> None:
    """Turn into this user for good."""
    if os.geteuid() != user.pw_uid:
        _join_groups(user)
        os.setgid(user.pw_gid)
        os.setuid(user.pw_uid)


def _join_groups(user: pwd.struct_passwd) -> None:
    if os.geteuid() != 0:
        raise Failure(f"This agent belongs to {user.pw_name}.\nRun the command as that user or as root.")
    os.initgroups(user.pw_name, user.pw_gid)


def poll(condition: Callable[[], _T], seconds: float, every: float = 0.1) -> _T:
    """Ask until the answer is true or the time is up, and return the last answer."""
    deadline = time.monotonic() + seconds
    while not (answer := condition()) and time.monotonic() < deadline:
        time.sleep(every)
    return answer


def wait_for(condition: Callable[[], object], seconds: float, what: str) -> None:
    if not poll(condition, seconds):
        raise Failure(f"Gave up waiting for {what} after {seconds:g} s.")


class Stat(NamedTuple):
    state: str  # T if it is suspended, Z if it has ended
    parent: int
    flags: int
    started: float  # in seconds since the boot


def stat(pid: int | str) -> Stat:
    """Read /proc/PID/stat. It may raise one of GONE."""
    fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()  # the name before it may hold anything
    return Stat(fields[0].decode(), int(fields[1]), int(fields[6]), int(fields[19]) / os.sysconf("SC_CLK_TCK"))
