"""The namespace of systemd's journal that holds the action log: its settings, and whether it records."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from hermesctl.contract import actions, layout
from hermesctl.contract.findings import Finding, finding
from hermesctl.hermes import extensions, traffic
from hermesctl.hermes.agent import Agent

SERVICE = f"systemd-journald@{actions.NAMESPACE}.service"
JOURNALS = Path("/var/log/journal")
MEGABYTES = 512  # the most that its files take. Beyond that, the oldest are deleted
_CONTROL_GROUP = Path(r"/sys/fs/cgroup/system.slice/system-systemd\x2djournald.slice", SERVICE)
_FILE_MEGABYTES = 16
BURST = 2000  # lines of one unit within 30 seconds. journald takes up to three times as many while it has room
SECONDS_OF_A_LOSS = 3600


def config_file() -> Path:
    return layout.UNITS.with_name(f"journald@{actions.NAMESPACE}.conf")


def config(days: int) -> str:
    return f"""\
# Written by hermes-host, from hermes_actions.
[Journal]
Storage=persistent
# Or the agent would get a file of its own, which it may read.
SplitMode=none
# A file holds one day, and is deleted by the age of its first line.
MaxFileSec=1day
MaxRetentionSec={days + 1}day
SystemMaxUse={MEGABYTES}M
SystemMaxFileSize={_FILE_MEGABYTES}M
SystemMaxFiles={days + 1000}
# Or the agent could have old files deleted by filling the disk.
SystemKeepFree=0
RateLimitIntervalSec=30s
RateLimitBurst={BURST}
ForwardToSyslog=no
ForwardToWall=no
"""


def why_not_recording() -> str | None:
    """Return what keeps a line from reaching the disk. This starts no process, as each health check asks."""
    pids = []
    with suppress(FileNotFoundError):
        pids = (_CONTROL_GROUP / "cgroup.procs").read_text().split()
    if not (pids and actions.SOCKET.is_socket()):
        return f"{SERVICE} is not running"
    if os.geteuid() == 0 and not any(map(_has_a_journal_on_disk, pids)):  # nobody else can tell
        return f"{SERVICE} writes to no file in {JOURNALS}"
    return None


def _has_a_journal_on_disk(pid: str) -> bool:
    """Return whether its files are all there. While it has one in RAM, journald writes to no other."""
    are_on_disk = set()
    for descriptor in Path("/proc", pid, "fd").glob("*"):
        with suppress(FileNotFoundError):
            if (file := descriptor.readlink()).suffix == ".journal":
                are_on_disk.add(file.is_relative_to(JOURNALS))
    return are_on_disk == {True}


def folders() -> list[Path]:
    return sorted(JOURNALS.glob(f"*.{actions.NAMESPACE}"))


def is_nearly_full() -> bool:
    """Return whether journald deletes files for their size, or soon will. Only root can tell."""
    used = 0
    for path in (path for folder in folders() for path in folder.glob("*.journal*")):
        with suppress(FileNotFoundError):
            used += path.stat().st_blocks * 512
    return used > (MEGABYTES - 4 * _FILE_MEGABYTES) * 2**20


def last_loss(hosted: Agent) -> int:
    """Return when Hermes last failed to send a line, or 0."""
    with hosted.acting():
        live, history = traffic.read(traffic.Live, hosted.home), traffic.read(traffic.History, hosted.home)
    return max(live.unlogged_at, history.unlogged_at)


def findings(hosted: Agent) -> Iterator[Finding]:
    if not (hosted.is_hosted and config_file().exists()):  # the audit names a missing file as drift
        return
    lost_at = last_loss(hosted)
    with hosted.acting():
        is_linked = (hosted.home / extensions.OWN_PROVIDER / "__init__.py").exists()
    if why := why_not_recording():
        yield finding("actions.unlogged", f"Nothing is written to the action log: {why}.", about="")
    elif not is_linked:
        message = f"Only the gateway writes to the action log, as {hosted.home / extensions.OWN_PROVIDER} is gone."
        yield finding("actions.unlogged", message, about="")
    if 0 <= time.time() - lost_at < SECONDS_OF_A_LOSS:
        yield finding(
            "actions.lost",
            f"At {time.strftime('%H:%M', time.localtime(lost_at))}, the action log lost a line.",
            about="",
        )
    if os.geteuid() == 0 and is_nearly_full():
        message = f"The action log is near its {MEGABYTES} MB, at which the oldest lines go early."
        yield finding("actions.full", message, about="")
