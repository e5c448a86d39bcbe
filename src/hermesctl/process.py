"""Running commands, and giving up root before touching anything that the agent controls."""

import os
import pwd
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from hermesctl.errors import Failure

Command = Sequence[str | Path]


def attempt(
    command: Command,
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | str = "/",
    stdin: str = "",
    timeout: float = 1800,
    errors: str = "replace",
) -> subprocess.CompletedProcess[str]:
    """Run a command to its end, whatever its exit status. `env` replaces the whole environment."""
    # Inside acting_as only the effective ids have changed. A child must not be able to take root back.
    borrowed = os.geteuid() != os.getuid()
    try:
        result = subprocess.run(
            command,
            input=stdin.encode(errors="surrogateescape"),
            capture_output=True,
            env=env,
            cwd=cwd,
            timeout=timeout,
            user=os.geteuid() if borrowed else None,
            group=os.getegid() if borrowed else None,
        )
    except subprocess.TimeoutExpired:
        raise Failure(f"{Path(command[0]).name} did not finish within {timeout:g} s.") from None
    except OSError as error:
        raise Failure(f"{command[0]} cannot be started ({error.strerror}).") from None
    # Decoded here, as text mode would change line ends.
    streams = (stream.decode(errors=errors) for stream in (result.stdout, result.stderr))
    return subprocess.CompletedProcess(command, result.returncode, *streams)


def output(command: Command, *, env: Mapping[str, str] | None = None, cwd: Path | str = "/") -> str:
    """Run a command that must succeed, with `env` added to our environment."""
    result = attempt(command, env={**os.environ, "LC_ALL": "C.UTF-8", **(env or {})}, cwd=cwd)
    if result.returncode:
        reason = last_lines(result.stderr or result.stdout)
        raise Failure(f"{Path(command[0]).name} failed with status {result.returncode}:\n{reason}")
    return result.stdout


def last_lines(text: str, count: int = 8) -> str:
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
        raise Failure(f"This agent belongs to {user.pw_name}. Run the command as that user or as root.")
    os.initgroups(user.pw_name, user.pw_gid)


def is_running(pid: object) -> bool:
    if isinstance(pid, int) and pid > 0:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, 0)
            return True
    return False


def wait_for(condition: Callable[[], object], seconds: float, what: str) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() >= deadline:
            raise Failure(f"Gave up waiting for {what} after {seconds:g} s.")
        time.sleep(0.1)
