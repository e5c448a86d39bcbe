"""A host's reply as the result of an Ansible task."""

from collections.abc import Collection

from hermesctl.base import typed
from hermesctl.base.files import Data
from hermesctl.base.run import Change
from hermesctl.contract import tasks
from hermesctl.contract.exchange import Reply, Resource


def of(reply: Reply) -> Data:
    result = {
        "changed": bool(reply.changes),
        "changes": [change.what for change in reply.changes],
        "diff": [_diff(change) | {"role": change.role, "resource": change.resource} for change in reply.changes],
        "is_fresh": reply.is_fresh,
        "restarts": any(change.restarts for change in reply.changes),
        "notes": [{"level": typed.dump(note.level), "text": note.text} for note in reply.notes],
    }
    if reply.audit_failures:
        result["audit_failures"] = [each.as_json() for each in reply.audit_failures]
    if reply.failure:
        return result | {"failed": True, "msg": reply.failure}
    is_worth_showing = bool(reply.notes or reply.changes or reply.audit_failures)
    return result | {"_ansible_verbose_always": is_worth_showing}  # as for the module debug


def without_a_look(resources: list[Resource], installed: Collection[str]) -> Reply:
    """Return the reply to a check of a host that cannot run hermesctl yet, and has these Debian packages."""
    changes: dict[str, Change] = {}
    for resource in resources:
        task = resource.loaded
        if isinstance(task, tasks.Packages):
            task = tasks.Packages(id=task.id, names=[name for name in task.names if name not in installed])
        for what in task.makes():
            changes.setdefault(what, Change(what, role=resource.role, resource=resource.name))
    return Reply(changes=list(changes.values()), is_fresh=True)


def _diff(change: Change) -> Data:
    if change.before == change.after:
        return {"prepared": f"{change.what}\n"}
    return {"before_header": change.what, "after_header": change.what, "before": change.before, "after": change.after}
