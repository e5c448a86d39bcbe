"""One round trip between the action plugin and the host."""

from dataclasses import dataclass, field

from hermesctl.base.files import Data
from hermesctl.base.run import Change, Loaded, Note

REFUSED = "Refused: "  # begins the failure of a task that will not do what is declared, whatever else changes first


@dataclass(frozen=True)
class Runner:
    """One call of ansible-playbook."""

    id: str
    name: str  # for the message that a second run gets


@dataclass(frozen=True, kw_only=True)
class Request:
    module: str
    arguments: Data
    role: str = ""
    host: str = ""  # its name in the inventory
    secrets: dict[str, str] = field(default_factory=dict, repr=False)
    is_by_ssh: bool = False
    reloads: list[Loaded] = field(default_factory=list)
    has_fresh_apt_lists: bool = False
    rights_will_change: bool = False
    settled: list[str] = field(default_factory=list)  # digests of later tasks, to look at again after a change
    # These roles have run whole, so their records that are not among `met` belong to tasks that are gone.
    finished_roles: list[str] = field(default_factory=list)
    met: list[str] = field(default_factory=list)
    runner: Runner | None = None  # None once the run has given up its hold on the host
    to_come: list[str] = field(default_factory=list)  # which of configuration, gateway and audit are sure to follow
    has_only_our_roles: bool = False  # the play
    # This run has started the MCP servers for the audit, and no task since can have changed how they start.
    has_servers_ahead: bool = False
    may_probe: bool = True
    proved: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Done:
    """A task that was carried out ahead of its turn."""

    changes: list[Change]
    notes: list[Note]


@dataclass(kw_only=True)
class Reply:
    failure: str | None = None
    changes: list[Change] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    reloads: list[Loaded] = field(default_factory=list)
    has_fresh_apt_lists: bool = False
    # By digest, the tasks that would change nothing, with their notes. None if the host did not look.
    settled: dict[str, list[Note]] | None = None
    done_ahead: dict[str, Done] = field(default_factory=dict)  # by digest
    is_fresh: bool | None = None  # from the survey: whether Hermes has yet to be installed
    account: dict[str, str] | None = None  # from the survey: the agent's user, if it is there
    rights_will_change: bool | None = None
    awaits_its_units: bool | None = None  # the gateway is stopped, and its config is whole
    proved: list[str] | None = None
    has_servers_ahead: bool = False  # the task has started the MCP servers for the audit
    is_released: bool = False  # the run has ended, and holds the host no longer
