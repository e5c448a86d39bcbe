"""Reading the home of a Hermes that runs somewhere else, on this machine or over SSH. Nothing there is changed.

The scripts use only what Linux and macOS both have.
"""

import shlex
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from urllib.parse import unquote, urlsplit

from hermesctl.base import process, redact
from hermesctl.base.errors import BadInput, Failure

_NO_HOME = 7
_ENTER = f"""export LC_ALL=C COPYFILE_DISABLE=1
cd -- "$1" 2>/dev/null || exit {_NO_HOME}
[ -f config.yaml ] || {{ [ -f .hermes/config.yaml ] && cd .hermes; }} || exit {_NO_HOME}
shift
"""
# The lock also shows a gateway in a container, and the beat one on another machine that shares the folder.
_GATEWAY = """
if [ -r gateway.lock ] && command -v flock >/dev/null; then flock -ns 9 9<gateway.lock || echo locked; fi
for pid in $(sed -n -e 's/.*"pid": *\\([0-9]*\\).*/\\1/p' -e '/^[0-9][0-9]*$/p' gateway.pid 2>/dev/null); do
  { tr '\\0' ' ' <"/proc/$pid/cmdline" || ps -p "$pid" -o args=; } 2>/dev/null | grep -q 'hermes.*gateway' && echo alive
done
if grep -qE '"gateway_state": *"running"' gateway_state.json 2>/dev/null; then
  find state/gateway.heartbeat -mmin -2 2>/dev/null
fi
exit 0
"""
# Links are followed, as the new host does not have what they lead to.
_ARCHIVE = """
for pattern do for name in $pattern; do
  [ ! -e "$name" ] || find -L "./$name" \\( -name .git -o -name node_modules -o -name __pycache__ -o -name .venv \\) \\
    -prune -o -type f ! -path './cron/*.lock' ! -path './cron/ticker_*' ! -name '*-shm' -print0
done; done | tar --null -chf - -T -
"""


@dataclass(frozen=True)
class OldHome:
    written: str  # as the user has named it
    path: str
    ssh: tuple[str, ...] = ()

    @classmethod
    def at(cls, written: str) -> "OldHome":
        if "://" not in written:
            path = Path(written).expanduser().absolute()
            return cls(written, str(path.parent if path.name == "config.yaml" else path))
        with suppress(ValueError):
            url = urlsplit(written)
            if url.scheme == "ssh" and url.hostname and not url.password:
                options = [
                    *(["-p", str(url.port)] if url.port else []),
                    *(["-l", unquote(url.username)] if url.username else []),
                ]
                folder = unquote(url.path).removesuffix("/config.yaml")
                folder = f".{folder[2:]}" if folder.startswith("/~") else folder.rstrip("/") or "."
                return cls(written, folder, ("ssh", "-oConnectTimeout=20", *options, "--", url.hostname))
        raise BadInput("--from: must be a folder, or ssh://[USER@]HOST[:PORT][/PATH] without a password.")

    def require_a_stopped_gateway(self) -> None:
        if self._run(_GATEWAY).strip():
            raise Failure(
                f"Refused: the gateway of {self.written} is running, or was killed in the last two minutes. "
                "Two of them would take each other's messages and spend each other's logins.\n"
                "Stop it for good, on the old machine:\nhermes gateway stop && hermes gateway uninstall"
            )

    def require_no_broken_link(self, patterns: Sequence[str]) -> None:
        """Refuse a link that leads nowhere, as its target may be on a disk that is not mounted."""
        script = (
            'for pattern do for name in $pattern; do [ -e "$name" ] || [ ! -L "$name" ] || echo "$name"; done; done'
        )
        if broken := self._run(script, patterns).decode(errors="replace").split():
            raise Failure(
                redact.printable(f"Refused: in {self.written}, these links lead nowhere: {', '.join(broken)}.")
            )

    def names(self) -> list[str]:
        """Return the names of the files and folders that are not empty."""
        listed = self._run("find . -mindepth 1 -maxdepth 1 ! -empty -print0")
        return sorted(name.removeprefix("./") for name in listed.decode(errors="replace").split("\0")[:-1])

    @contextmanager
    def archive(self, patterns: Sequence[str]) -> Iterator[IO[bytes]]:
        """Yield a tar archive of these files. It has secrets, so its file has no name."""
        with tempfile.TemporaryFile(buffering=0) as stream:
            self._run(_ARCHIVE, patterns, stream)
            stream.seek(0)
            yield stream

    @contextmanager
    def copy(self, patterns: Sequence[str]) -> Iterator[Path]:
        with tempfile.TemporaryDirectory() as folder, self.archive(patterns) as stream:
            subprocess.run(["tar", "-xf", "-", "--no-same-owner"], cwd=folder, stdin=stream, check=True)
            yield Path(folder)

    def _run(self, script: str, arguments: Sequence[str] = (), output: IO[bytes] | None = None) -> bytes:
        command = ["sh", "-c", _ENTER + script, "sh", self.path, *arguments]
        result = subprocess.run(
            [*self.ssh, shlex.join(command)] if self.ssh else command,
            stdin=subprocess.DEVNULL,
            stdout=output or subprocess.PIPE,
            stderr=subprocess.PIPE,
            check=False,
        )
        if result.returncode == _NO_HOME:
            raise BadInput(f"{self.written}: is no Hermes home that you can read: it has no config.yaml.")
        said = result.stderr.decode(errors="replace")
        unread = [line for line in said.splitlines() if line.startswith("find:")]  # the pipe hides its status
        if result.returncode or unread:
            reason = unread[0] if unread else process.last_lines(said, 2)
            raise Failure(redact.printable(f"{self.written} cannot be read whole: {reason}"))
        return result.stdout or b""
