"""What the workstation sends to a host for one converge, and what the host answers."""

from dataclasses import dataclass, field
from functools import cached_property

from hermesctl.base.run import Change, Note
from hermesctl.contract import desired, tasks
from hermesctl.contract.findings import Finding

# The journal's fields by which `up` follows a converge.
RUN_FIELD, STEP_FIELD = "HERMES_RUN", "HERMES_STEP"


@dataclass(frozen=True)
class Runner:
    """One call of ansible-playbook or of hermes-host."""

    id: str
    name: str  # for the message that a second run gets


@dataclass(frozen=True)
class Resource(tasks.Step):
    """An entry of a role's list."""

    name: str

    @cached_property
    def loaded(self) -> tasks.Task:
        return self.task()


@dataclass(kw_only=True)
class Request:
    host: str  # its name in the inventory
    runner: Runner
    # Whichever roles run, the host needs these to revoke access and to refuse an older release.
    config: desired.Config
    release: desired.Release
    unnamed_secrets: list[str] = field(default_factory=list)  # the agent's secrets that no other setting names
    secrets: dict[str, str] = field(default_factory=dict, repr=False)
    resources: list[Resource] = field(default_factory=list)
    # The role gateway's list, if `resources` may stop the gateway and would not start it again.
    after_a_stop: list[Resource] = field(default_factory=list)
    audits: bool = False
    is_whole: bool = False  # no role is left out, so a record that no resource has is that of one which is gone
    check: bool = False
    applies_if_unchanged: bool = False  # a check that finds no change goes on as a real run, for its audit
    is_by_ssh: bool = False
    may_probe: bool = True
    prunes: bool = False  # what is neither declared nor approved goes
    offers_a_snapshot: bool = False  # before a change of the release


@dataclass(kw_only=True)
class Reply:
    changes: list[Change] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    failure: str | None = None
    audit_failures: list[Finding] = field(default_factory=list)  # of a check: those that no change is known to mend
    is_refused: bool = False  # the failure would come whatever else changed first
    is_fresh: bool = False  # Hermes had yet to be installed
    is_stopped: bool = False  # by the owner, and so the run does not start it
    is_final: bool = False  # it is that of a real run, and not of a check
    wants_a_snapshot: bool = False  # no resource was applied. Take the snapshot, and send the request again
