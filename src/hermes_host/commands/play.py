"""What the action plugin knows of one host in one play, and what it makes of the host's replies."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from hermesctl.base import typed
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.base.run import Change, Loaded, Note
from hermesctl.contract.exchange import Done, Reply, Runner
from hermesctl.contract.tasks import Audit, Configuration, HeadStart, Prove, Release, Survey, Task

FACT = "converge"
_READ_BY_ROLES = ("is_surveyed", "is_fresh", "account", "roles", "awaits_its_units", "notes")


@dataclass(kw_only=True)
class SoFar:
    """It passes from task to task as a fact, and holds no secret."""

    play: str  # a fact cache may bring back that of an earlier run
    is_by_ssh: bool
    runner: Runner | None = None  # while the run holds the host
    heartbeat: int | None = None  # the process that keeps the hold alive
    to_come: list[str] = field(default_factory=list)  # as in a request
    may_probe: bool = True
    proved: list[str] = field(default_factory=list)
    is_surveyed: bool = False
    has_only_our_roles: bool = False
    is_as_surveyed: bool = False  # it has, and none of their tasks has gone to the host since the survey
    has_servers_ahead: bool = False  # as in a request
    is_fresh: bool = True
    account: dict[str, str] = field(default_factory=dict)
    settled: dict[str, list[Note]] = field(default_factory=dict)
    done_ahead: dict[str, Done] = field(default_factory=dict)
    met: dict[str, str] = field(default_factory=dict)  # each task's digest, by its key
    roles: list[str] = field(default_factory=list)
    reloads: list[Loaded] = field(default_factory=list)
    has_fresh_apt_lists: bool = False
    rights_will_change: bool = False
    awaits_its_units: bool = False
    foreseen: list[str] = field(default_factory=list)  # in check mode, the changes
    notes: list[str] = field(default_factory=list)

    def answer(self, task: Task, *, check: bool) -> Reply | None:
        """A reply that needs no round trip, if there is one."""
        may_repeat = task.follows_any_change or isinstance(task, HeadStart)
        if self.met.get(task.key, task.digest) != task.digest and not may_repeat:
            raise Failure(
                f"Another task has used {task.key} with other arguments, and each would undo the other.\n"
                "Give this one an id of its own or, where the module has no id, make them one task."
            )
        if isinstance(task, HeadStart) and not task.steps:
            return Reply()
        if isinstance(task, Prove) and not self._has_something_to_prove(task):
            return Reply()
        if done := self.done_ahead.pop(task.digest, None):
            return Reply(changes=done.changes, notes=done.notes)
        # A user's play may have changed the host since the survey, with any of Ansible's modules.
        may_differ = task.is_users_own or (task.follows_any_change and not self.is_as_surveyed)
        if task.digest in self.settled and not may_differ:
            return Reply(notes=self.settled[task.digest])
        if not check or isinstance(task, Survey):
            return None
        can_look = not self.is_fresh or (self.is_surveyed and task.works_on_a_bare_host)
        return None if can_look and not isinstance(task, Audit) else Reply(changes=list(map(Change, task.makes())))

    def _has_something_to_prove(self, task: Prove) -> bool:
        coming = [task.configuration(), *[task.own_packages()] * bool(task.packages.pip or task.packages.npm)]
        coming.append(typed.load(Release, typed.dump(task.release), "prove.release"))  # an older one is refused
        return Configuration.module in self.to_come and any(each.digest not in self.settled for each in coming)

    def reach(self, task: Task) -> None:
        if task.module in self.to_come and not task.is_users_own:
            self.to_come.remove(task.module)

    def as_fact(self) -> Data:
        """The whole as one text, since Ansible walks through every fact several times for each task."""
        return {name: getattr(self, name) for name in _READ_BY_ROLES} | {"whole": json.dumps(typed.dump(self))}

    @classmethod
    def of_the_play(cls, play: str, facts: Mapping[str, Any]) -> "SoFar":
        whole = json.loads(facts.get(FACT, {}).get("whole", "{}"))
        if whole.get("play") != play:
            raise Failure(
                "The role preflight has not run in this play. Do not skip the tag preflight, or start after it. "
                "In a play of your own, list it first, with `tags: [preflight, always]`."
            )
        return typed.load(cls, whole, FACT)

    def roles_before(self, role: str) -> list[str]:
        return [each for each in self.roles if each not in ("", role)]

    def unmet(self, task: Task) -> list[str]:
        """The digests of the settled tasks that are still to come."""
        return sorted(self.settled.keys() - {*self.met.values(), task.digest})

    def take(self, task: Task, role: str, reply: Reply, *, check: bool) -> Data:
        """Gives the task's result, in Ansible's terms."""
        # What two tasks both need, such as Node.js, a real run installs once.
        once = {change.what: change for change in reply.changes}
        changes = [change for what, change in once.items() if not (check and what in self.foreseen)]
        self.foreseen += [change.what for change in changes if check]
        self.met[task.key] = task.digest
        self.roles = list(dict.fromkeys([*self.roles, role]))
        self.notes = list(dict.fromkeys([*self.notes, *map(str, reply.notes)]))
        self.done_ahead |= reply.done_ahead
        self.reloads = list(dict.fromkeys([*self.reloads, *reply.reloads]))
        self.proved = self.proved if reply.proved is None else reply.proved
        self.has_fresh_apt_lists |= reply.has_fresh_apt_lists
        self.has_servers_ahead |= reply.has_servers_ahead
        if reply.rights_will_change is not None:
            self.rights_will_change = reply.rights_will_change
        if reply.awaits_its_units is not None:
            self.awaits_its_units = reply.awaits_its_units
        if reply.settled is not None:
            self.settled = reply.settled
        if reply.is_fresh is not None:
            self.is_surveyed, self.is_fresh, self.account = True, reply.is_fresh, reply.account or {}
        if check and self.is_fresh and isinstance(task, Audit):
            self.notes += ["This host is fresh. A real run would:", *self.foreseen]
        result = {
            "changed": bool(changes),
            "changes": [change.what for change in changes],
            "diff": [_as_diff(change) for change in changes],
        }
        if reply.failure is None:
            return result
        # The summary is not reached, and some notes, such as those of an upgrade, are given only once.
        earlier = ["", "Earlier in this run:", *self.notes] if self.notes else []
        return result | {"failed": True, "msg": "\n".join([reply.failure, *earlier])}


def _as_diff(change: Change) -> Data:
    if change.before == change.after:
        return {"prepared": f"{change.what}\n"}
    return {"before_header": change.what, "after_header": change.what, "before": change.before, "after": change.after}
