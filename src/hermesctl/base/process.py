"""Running commands, and giving up root before touching anything that the agent controls."""

import json
import os
import pwd
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hermesctl.base.errors import Failure

Command = Sequence[str | Path]
Result = subprocess.CompletedProcess[str]


def attempt(command: Command, **options: Any) -> Result:
    """Run a command to its end, whatever its exit status."""
    return start(command, **options)()


def start(
    command: Command,
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | str = "/",
    stdin: str = "",
    timeout: float = 1800,
    errors: str = "replace",
) -> Callable[[], Result]:
    """Start a command, and give the function that waits for it. `env` replaces the whole environment."""
    # Inside acting_as only the effective ids have changed. A child must not be able to take root back.
    user, group = (os.geteuid(), os.getegid()) if os.geteuid() != os.getuid() else (None, None)
    pipe = subprocess.PIPE
    try:
        child = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, env=env, cwd=cwd, user=user, group=group
        )
    except OSError as error:
        raise Failure(f"{command[0]} cannot be started ({error.strerror}).") from None
    talk = ThreadPoolExecutor(1).submit(child.communicate, stdin.encode(errors="surrogateescape"), timeout)

    def wait() -> Result:
        try:
            streams = talk.result()
        except subprocess.TimeoutExpired:
            raise Failure(f"{Path(command[0]).name} did not finish within {timeout:g} s.") from None
        finally:
            child.kill()
        # Decoded here, as text mode would change line ends.
        return subprocess.CompletedProcess(command, child.returncode, *(each.decode(errors=errors) for each in streams))

    return wait


def output(command: Command, *, env: Mapping[str, str] | None = None, cwd: Path | str = "/") -> str:
    """Run a command that must succeed, with `env` added to our environment."""
    result = attempt(command, env={**os.environ, "LC_ALL": "C.UTF-8", **(env or {})}, cwd=cwd)
    if result.returncode:
        reason = last_lines(result.stderr or result.stdout)
        raise Failure(f"{Path(command[0]).name} failed with status {result.returncode}:\n{reason}")
    return result.stdout


def in_a_fork(work: Callable[[], Any]) -> Callable[[], Any]:
    """Start work of our own on another core, and give the function that waits for its result, which must be JSON.

    A thread would not do, as `acting_as` changes the rights of all threads.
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

    return wait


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


def wait_for(condition: Callable[[], object], seconds: float, what: str) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() >= deadline:
            raise Failure(f"Gave up waiting for {what} after {seconds:g} s.")
        time.sleep(0.1)
