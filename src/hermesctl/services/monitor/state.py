"""A problem, and the state that one run of the monitor passes on to the next."""

from dataclasses import dataclass, field, replace

from hermesctl.base import files, log, record, typed
from hermesctl.base.errors import Failure
from hermesctl.contract import layout
from hermesctl.contract.findings import Finding
from hermesctl.services.monitor.outbox import Outbox


@dataclass(frozen=True)
class Problem:
    finding: Finding
    instance: str = ""  # with the finding's id, it tells one problem from another
    # It is not said to have cleared while another of its group is there: a bot that is down in a new way is not well.
    group: str = ""
    is_sure: bool = True  # or it may be a passing state, and counts from the second check that sees it
    restart_helps: bool = False
    is_silent: bool = False  # the owner has brought it about, so no alert tells of it
    check: str = ""  # that has found it. While that check cannot run, the problem does not clear

    @property
    def key(self) -> str:
        return f"{self.finding.id} ({self.instance})" if self.instance else self.finding.id


@dataclass(frozen=True)
class SentAlert:
    since: int
    group: str = ""
    check: str = field(default="", metadata={"key": "look"})


@dataclass
class MonitorState:
    checked_at: int = 0
    seen: list[str] = field(default_factory=list)  # the problems of the last check
    sent: dict[str, SentAlert] = field(default_factory=dict, metadata={"key": "told"})
    outboxes: dict[str, Outbox] = field(default_factory=dict)
    heartbeat_error: str = ""
    restarts: list[int] = field(default_factory=list)
    needed_a_restart_at: int = 0
    restart_due_since: int = 0  # since when a restart has waited for a running turn
    outages: list[str] = field(default_factory=list)  # platforms that have been out since the gateway last heard them
    invocation: str = ""  # of the gateway's unit
    crashed_at: int = 0
    crash: str = ""  # systemd's word for the way that it ended
    broker_restarts: int = 0  # by systemd
    broker_crashed_at: int = 0
    cut_off_at: int = 0  # when a platform was last seen to be out
    logins: list[str] = field(default_factory=list)  # providers that have had one
    database_sizes: dict[str, int] = field(default_factory=dict)  # by day
    action_lines: int = 0  # that the action log had taken by the last check
    flooded_at: int = 0
    archived_skills: list[str] = field(default_factory=list)  # those of which the owner has been told


def read() -> MonitorState:
    for path in (layout.MONITOR_STATE_IN_RAM, layout.MONITOR_STATE):
        if (stored := files.read_record(path)) and (state := record.entry(MonitorState, stored)):
            return state
    return MonitorState()


def keep(state: MonitorState) -> None:
    # In RAM first, or a full disk would repeat each alert every minute. The disk gets only what has changed.
    files.write_record(layout.MONITOR_STATE_IN_RAM, typed.dump(state))
    with log.ignoring(Failure):
        files.write_record(layout.MONITOR_STATE, typed.dump(replace(state, checked_at=0, seen=[], action_lines=0)))
