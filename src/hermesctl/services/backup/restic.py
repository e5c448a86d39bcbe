"""Calling restic, as root. The repository's address and secrets travel in its environment, never in its arguments."""

import json
import os
import re
import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from hermesctl.base import files, redact, references
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.contract import desired, layout

_NO_REPOSITORY, _LOCKED, _WRONG_PASSWORD = 10, 11, 12
# restic takes only a missing object for a missing repository, though `init` makes the bucket too.
_NO_BUCKET = re.compile(r"bucket (does not|doesn't) exist|NoSuchBucket|Container ?Not ?Found", re.IGNORECASE)
_SECONDS_TO_ANSWER = 3  # restic itself would try for a quarter of an hour
_RETRY = re.compile(r"(\w+\(<.*>.*\)) returned error, retrying after \S+ ")
SECONDS_WHILE_SOMEONE_WAITS = 10


class NoRepository(Failure):
    def __init__(self, where: str) -> None:
        super().__init__(f"There is no repository at {where}.\nIf it is gone for good, `hermes-host up` makes one.")


class WrongPassword(Failure):
    pass


@dataclass(frozen=True)
class Outcome:
    status: int
    output: bytes
    complaints: list[Data]  # each line of stderr, in the form of restic's JSON

    def json(self) -> Any:
        return json.loads(self.output.strip().rpartition(b"\n")[2] or "null")


class Restic:
    def __init__(self, settings: desired.Backup, secrets: dict[str, str], patience: int = 900) -> None:
        # `patience` is how many seconds a lock, or a request that keeps failing, is waited for.
        self.settings, self._secrets, self._patience = settings, secrets, patience

    @property
    def address(self) -> str:
        """Return the repository's address, with any secret in it."""
        return self._filled_in(self.settings.repository, is_address=True)

    @property
    def folder(self) -> Path | None:
        """Return the repository's path, if it is a folder on this host."""
        address = self._filled_in(self.settings.repository).removeprefix("local:")
        return Path(address) if address.startswith("/") else None

    @property
    def password(self) -> str:
        return self._filled_in(self.settings.env["RESTIC_PASSWORD"])

    def with_password(self, password: str, patience: int = 900) -> "Restic":
        settings = replace(self.settings, env=self.settings.env | {"RESTIC_PASSWORD": "${OTHER_RESTIC_PASSWORD}"})
        return Restic(settings, self._secrets | {"OTHER_RESTIC_PASSWORD": password}, patience)

    def __call__(self, *words: str, cwd: Path = Path("/"), accept: tuple[int, ...] = (0,)) -> Outcome:
        outcome = self._run(words, cwd)
        if outcome.status == _LOCKED:  # by another host's pruning, or by a run that was killed
            self._run(("unlock",), cwd)  # it removes only stale locks
            outcome = self._run((f"--retry-lock={self._patience}s", *words), cwd)
        if outcome.status in accept:
            return outcome
        where = self.settings.repository
        if outcome.status == _NO_REPOSITORY:
            raise NoRepository(where)
        if outcome.status == _WRONG_PASSWORD:
            raise WrongPassword(f"RESTIC_PASSWORD does not open {where}.\nCorrect it in hermes_secrets.")
        raise Failure(f"restic {words[0]} failed on {where}: {self.reason(outcome)}")

    def reason(self, outcome: Outcome) -> str:
        said = [str(each.get("error", each).get("message", "")).partition("\n")[0] for each in outcome.complaints]
        text = " ".join(dict.fromkeys([*said[:1], *said[-1:]])) or f"it ended with status {outcome.status}"
        secrets = {spelling for each in self._secrets.values() for spelling in (each, quote(each, safe=""))}
        return redact.printable(redact.text(text, secrets))[:500].rstrip(".") + "."

    def _run(self, words: tuple[str, ...], cwd: Path) -> Outcome:
        with tempfile.TemporaryDirectory(dir=layout.RUN) as scratch, tempfile.TemporaryFile(dir=scratch) as output:
            environment = self._environment(Path(scratch))
            key = f"-i {environment['RESTIC_SSH_KEY']} " if "RESTIC_SSH_KEY" in environment else ""
            ssh = f"--option=sftp.args={key}-oBatchMode=yes -oConnectTimeout=20 -oStrictHostKeyChecking=accept-new"
            # If we are killed, restic must not go on writing where the next run works.
            command = ["setpriv", "--pdeathsig=INT", "restic", "--json", "--quiet", ssh, *words]
            with subprocess.Popen(
                command, env=environment, cwd=cwd, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.PIPE
            ) as child:
                try:
                    complaints = self._listen(child)
                except BaseException:
                    child.terminate()
                    raise
            output.seek(0)
            return Outcome(child.returncode, output.read(), complaints)

    def _listen(self, child: "subprocess.Popen[bytes]") -> list[Data]:
        complaints, started, failing_since = list[Data](), time.monotonic(), dict[str, float]()
        for line in (each.decode(errors="replace").strip() for each in child.stderr or ()):
            complaint: Data = {"message": line}
            if retry := _RETRY.match(line):
                complaint, now = {"message": line[retry.end() :]}, time.monotonic()
                is_the_first_request = retry[1] == "Stat(<config/>)"
                if is_the_first_request and _NO_BUCKET.search(line):
                    raise NoRepository(self.settings.repository)
                why = self.reason(Outcome(1, b"", [complaint]))
                if is_the_first_request and now - started > _SECONDS_TO_ANSWER:
                    raise Failure(f"The repository {self.settings.repository} cannot be reached: {why}")
                if now - failing_since.setdefault(retry[1], now) > self._patience:
                    raise Failure(f"The repository {self.settings.repository} keeps failing: {why}")
            with suppress(ValueError):
                complaint = json.loads(line) if line.startswith("{") else complaint
            complaints.append(complaint)
        return complaints

    def _filled_in(self, text: str, *, is_address: bool = False) -> str:
        def value(found: re.Match[str]) -> str:
            is_login = is_address and re.fullmatch(r".*://[^/@]*", text[: found.start()]) and "@" in text[found.end() :]
            return quote(self._secrets[found[1]], safe="") if is_login else self._secrets[found[1]]

        try:
            return references.PATTERN.sub(value, text)
        except KeyError as missing:
            raise Failure(f"The secret {missing.args[0]} is not on this host.\nRun: hermes-host up") from None

    def _environment(self, scratch: Path) -> dict[str, str]:
        variables = {name: self._filled_in(text) for name, text in self.settings.env.items()}
        variables["RESTIC_REPOSITORY"] = self.address
        for name in desired.FILE_VARIABLES:
            if not variables.get(name, "/").startswith("/"):
                files.write(scratch / name, variables[name].strip() + "\n", 0o600)
                variables[name] = str(scratch / name)
        own = {
            "PATH": os.environ.get("PATH", layout.PATH),
            "HOME": "/root",
            "RESTIC_CACHE_DIR": str(layout.RESTIC_CACHE),
        }
        return own | variables
