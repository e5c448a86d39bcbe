"""What was declared beside the gateway: folders to write to, daily updates and the dashboard."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from hermesctl.audit.context import AuditContext
from hermesctl.contract.findings import Finding, finding, some
from hermesctl.services import dashboard as serving


def writable_paths(subject: AuditContext) -> Iterator[Finding]:
    """By a write, as the agent and through the mounts that the running gateway has."""
    declared = subject.agent.declared.gateway()
    for path in declared.writable_paths if declared and subject.gateway else ():
        assert subject.gateway
        real = Path(path).resolve()
        inside = Path(f"/proc/{subject.gateway.pid}/root{real}")
        try:
            with subject.agent.acting():
                if not os.path.samestat(real.stat(), inside.stat()):
                    yield finding("files.mount", f"Inside the gateway's unit, {path} is another folder than outside.")
                    continue
                descriptor, name = tempfile.mkstemp(prefix=".hermes-audit-", dir=inside)
                Path(name).unlink()
                with os.fdopen(descriptor, "wb") as stream:
                    stream.write(b"\n")
        except OSError as error:
            yield finding("files.mount", f"The agent cannot write to {path}: {error.strerror}.")


def replaced_libraries(subject: AuditContext) -> Iterator[Finding]:
    with suppress(OSError):  # it has just ended
        maps = Path(f"/proc/{subject.gateway.pid}/maps").read_text(errors="replace") if subject.gateway else ""
        if replaced := sorted(
            {Path(path).name for path in re.findall(r" (/usr/\S+) \(deleted\)$", maps, re.MULTILINE)}
        ):
            yield finding("gateway.outdated", f"The gateway needs a restart: an update has replaced {some(replaced)}.")


def dashboard(subject: AuditContext) -> Iterator[Finding]:
    if (declared := subject.agent.declared.gateway()) and declared.dashboard and subject.gateway:
        answer = serving.answer_to_a_stranger()
        if why := serving.why_not_as_declared(subject.agent, answer):
            yield finding("dashboard.open", why)
        elif answer.status != 401:
            yield finding("dashboard.down", f"The dashboard does not answer ({answer}).")
