"""Trying the agent's SSH key at a place. The caller acts as the agent."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from subprocess import CompletedProcess
from typing import NamedTuple

from hermesctl.base import process
from hermesctl.base.errors import Failure
from hermesctl.base.redact import printable, without_keys
from hermesctl.contract.key_places import Place
from hermesctl.hermes.agent import Agent

# Without the agent's own settings, which can run any command and offer any key.
ROOTS_SETTINGS = ("-F/etc/ssh/ssh_config",)
_SECONDS = 25
_OPTIONS = (
    "-oControlPath=none",  # a connection that is still open would ask for no key
    *("-oIdentitiesOnly=yes", "-oIdentityAgent=none", "-oBatchMode=yes", "-oConnectTimeout=10", "-v"),
)
# ssh and git say these things only in words.
_LOGGED_IN = re.compile(r"(?m)^Authenticated to ")
_PENALTY = "Not allowed at this time"  # after a few failed logins, sshd turns an address away for some seconds
_DENIED = re.compile(r"Permission denied \(|Too many authentication failures")
_OUT_OF_ORDER = re.compile(
    r"(?i)internal (\w+ ){0,2}error|unreachable|unavailable| maintenance|try again|timed out|not responding"
    r"|connection (to|closed|reset|refused)|broken pipe|no space left|disconnect"
)
_NOISE = re.compile(r"debug\d|OpenSSH_|Authenticated to|Transferred:|Bytes per|Warning: Perm|fatal: Could not read|@|$")


class Verdict(StrEnum):
    ACCEPTS = "accepts"
    REFUSES = "refuses"
    READ_ONLY = "read-only"
    UNREACHABLE = "unreachable"
    HOST_KEY = "host key changed"


class Answer(NamedTuple):
    verdict: Verdict
    said: str = ""
    old: Verdict | None = None  # on the old keys, if any were offered
    is_of_the_server: bool = False  # it came before the login, and so holds for each repository there


def ask(hosted: Agent, place: Place, settings: Sequence[str] = (), old_keys: Sequence[Path] = ()) -> Answer:
    """Ask for the right that the agent needs there, and change nothing. `old_keys` are files with public keys."""
    old = None
    # A server says that it knows a key before it wants a signature. It counts no failed login if ours then gets in.
    for path in old_keys:
        result = _connect(hosted, place, settings, [path])
        if (answer := _judged(result, place)).verdict in (Verdict.UNREACHABLE, Verdict.HOST_KEY):
            return answer._replace(old=answer.verdict)
        old = Verdict.ACCEPTS if f"Server accepts key: {path}" in result.stderr else Verdict.REFUSES
        if old is Verdict.ACCEPTS:
            break
    if not old_keys or f"Offering public key: {hosted.ssh_key}" not in result.stderr:
        answer = _judged(_connect(hosted, place, settings), place)
    if answer.verdict is Verdict.READ_ONLY:
        reading = ask(hosted, replace(place, right="read"), settings)
        answer = answer if reading.verdict is Verdict.ACCEPTS else reading
    return answer._replace(old=old)


def _connect(hosted: Agent, place: Place, settings: Sequence[str], first: Sequence[Path] = ()) -> process.Result:
    ssh = ["ssh", *settings, *_OPTIONS, *(f"-i{key}" for key in (*first, hosted.ssh_key))]
    service = "git-receive-pack" if place.right == "write" else "git-upload-pack"
    git = ["git", "ls-remote", f"--upload-pack={service}", "--", place.address, "HEAD"]
    variables = {"GIT_SSH_COMMAND": shlex.join(ssh), "GIT_SSH_VARIANT": "ssh", "GIT_CONFIG_GLOBAL": "/dev/null"}
    command = [*ssh, "--", place.address, "true"] if place.right == "login" else git

    def attempt() -> process.Result | None:
        result = process.attempt(command, env=hosted.environment() | variables, timeout=_SECONDS)
        return None if _PENALTY in result.stderr else result

    try:
        return process.poll(attempt, _SECONDS, 3) or CompletedProcess(command, 1, "", _PENALTY)
    except Failure as failure:
        return CompletedProcess(command, 1, "", str(failure))


def _judged(result: process.Result, place: Place) -> Answer:
    login = _LOGGED_IN.search(result.stderr)
    if not result.returncode or (login and place.right == "login"):
        return Answer(Verdict.ACCEPTS)
    text = result.stderr[login.start() if login else 0 :].partition("Please make sure you have")[0]
    lines = [line for line in map(str.strip, text.splitlines()) if not _NOISE.match(line)]
    said = printable(without_keys(" ".join(lines[:3] if login else lines[-1:])))[:300]
    if not login:
        verdict = Verdict.REFUSES if _DENIED.search(text) else Verdict.UNREACHABLE
        return Answer(Verdict.HOST_KEY if "Host key verification failed" in text else verdict, said, None, True)
    if _OUT_OF_ORDER.search(said):
        return Answer(Verdict.UNREACHABLE, said)
    return Answer(Verdict.READ_ONLY if place.right == "write" else Verdict.REFUSES, said)
