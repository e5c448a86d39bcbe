"""What is on the host besides its declaration, and the owner's approval of it."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from hermesctl.audit.context import AuditContext
from hermesctl.base import files, tree
from hermesctl.base.errors import BadInput
from hermesctl.contract import command_allowlist, layout, tasks
from hermesctl.contract.chain import CHAIN_KEYS
from hermesctl.contract.desired import Config
from hermesctl.contract.findings import Finding, finding, some
from hermesctl.hermes import applied, approvals, extensions
from hermesctl.services.gateway import loaded_digest
from hermesctl.services.git import bundled
from hermesctl.services.git.repo import Repo
from hermesctl.services.git.working_copy import LAST_SEEN
from hermesctl.services.store import paths

_HERMES_OWN_KEYS = ("_config_version", "onboarding")
# Of a drop-in's directives, those that give the gateway nothing. Its variables are the rehearsal's concern.
_HARMLESS = re.compile(
    r"(Memory|CPU|IO|Limit|Tasks|OOM|Restart|Timeout|StartLimit|Log|Standard|Syslog|Condition|Assert)\w*"
    r"|Nice|Slice|Environment|Description|Documentation|After|Before|Wants|Requires|RequiresMountsFor|OnFailure"
    r"|ReadOnlyPaths|InaccessiblePaths|IPAddressDeny|(Load|Import)Credential"
)


def extras(context: AuditContext) -> Iterator[Finding]:
    for kind, named in by_kind(context).items() if context.declared else ():
        new = unapproved(kind, named)
        if kind == "unit":
            for name in new:
                message = f"{name} can weaken the gateway's unit, by {some(_weakening(Path(name), _unit_text()))}."
                yield finding("undeclared.unit", message)
        elif new and kind != "command":  # `effect.approvals` says what each lets pass
            yield finding(f"undeclared.{kind}", f"Nobody declared or approved: {some(new)}.")


def approve(context: AuditContext, names: Collection[str]) -> list[str]:
    """Accept these, or all, as they are now. A later change to one is reported again."""
    with context.agent.acting():
        found = by_kind(context)
    chosen = [(kind, name) for kind, named in found.items() for name in named]
    if command_allowlist.KEY in names:  # which stands for each of its entries
        names = [*(set(names) - {command_allowlist.KEY}), *(f"command:{name}" for name in found["command"])] or names
    for wanted in names:
        kinds = [kind for kind, name in chosen if wanted in (name, f"{kind}:{name}")]
        if not kinds:
            there = some(f"{kind}:{name}" for kind, name in chosen) or "nothing"
            raise BadInput(f"Nothing undeclared is named {wanted}. There is: {there}.")
        if kinds[1:]:
            raise BadInput(f"{wanted} names more than one thing.\nWrite {' or '.join(f'{k}:{wanted}' for k in kinds)}.")
    chosen = [(kind, name) for kind, name in chosen if not names or {name, f"{kind}:{name}"} & set(names)]
    approved = approvals.read() if names else {}
    for kind, name in chosen:
        approved.setdefault(kind, {})[name] = files.digest(found[kind][name])
    approvals.write(context.agent, approved)
    return [f"{kind} {name}" for kind, name in chosen]


def unapproved(kind: str, named: files.Data) -> list[str]:
    """Return the names of those that the owner has not approved as they are now."""
    approved = approvals.read() if named else {}
    return [name for name, value in named.items() if not approvals.covers(approved, kind, name, files.digest(value))]


def settings(config: files.Data, declared: files.Data, defaults: files.Data) -> dict[tree.KeyPath, Any]:
    """Return the settings of a config that are neither declared nor Hermes' own. The chain is not among them."""
    return {
        key: value
        for key, value in tree.leaves(config)
        if tree.get(declared, key) is tree.MISSING
        and not _is_as_if_unset(key, value, tree.get(defaults, key, None))
        and key[0] not in (*_HERMES_OWN_KEYS, command_allowlist.KEY)
        and not any(key[: len(owned)] == owned for owned in CHAIN_KEYS)
    }


def _is_as_if_unset(key: tree.KeyPath, value: Any, default: Any) -> bool:
    if value == []:  # which takes away whatever Hermes has by default
        return not (default or key[0] == "platform_toolsets" or key[-1] == "include")
    return value in (default, None, "")


def by_kind(context: AuditContext) -> dict[str, files.Data]:
    """Return all that is undeclared, approved or not: by kind, each name with its content. Act as the agent."""
    agent, defaults = context.agent, context.rehearsed("release")["defaults"]
    declared = agent.declared.required(Config)
    jobs = {
        str(job.get("name")): [job.get(key) for key in ("prompt", "script", "schedule", "deliver")]
        for job in context.jobs
        if not (context.is_declared_job(job) or context.is_reminder(job))
    }
    commands = command_allowlist.entries(context.config)
    return {
        "command": {str(each): each for each in commands if each not in command_allowlist.entries(declared.home)},
        "config": {tree.dotted(key): value for key, value in settings(context.config, declared.home, defaults).items()},
        "cron": jobs,
        "env": context.own_variables,
        "plugin": extensions.undeclared(agent),
        "skill": _skills(context),
        "unit": drop_ins(),
    }


def _skills(context: AuditContext) -> files.Data:
    """Return the skills that are neither Hermes' own nor in the brain's remote, where the owner can read them."""
    brain, folder = context.agent.declared.brain(), context.home / "skills"
    pushed = []
    if brain and brain.path and Path(brain.path).is_dir():
        git = Repo(Path(brain.path), context.agent.environment())
        # The second, if the branch has gone from the remote.
        listings = (["ls-tree", "-rz", "--name-only", f"{tip}:skills"] for tip in (f"origin/{git.branch()}", LAST_SEEN))
        pushed = next(filter(None, (git.attempt(*each).stdout for each in listings)), "").split("\0")
    its_own, found = bundled.names(folder), files.Data()
    for path in (path.relative_to(folder) for path in folder.glob("**/SKILL.md")):
        if not (str(path) in pushed or path.parts[0].startswith(".") or bundled.name_of(folder / path) in its_own):
            content, text = extensions.content(folder / path.parent, folder), files.read_bytes(folder / path)
            found[str(path.parent)] = content if len(content) > 1 else text
    return found


def drop_ins(coming: Collection[tasks.Task] = ()) -> files.Data:
    """Return, by path, the text of each weakening drop-in that is from no task on record, or about to be applied."""
    written = [*(applied.read(key) for key in applied.on_record() if key.startswith(("units.", "files."))), *coming]
    declared = {path for task in written if isinstance(task, tasks.Units | tasks.Files) for path in paths.wanted(task)}
    new_units = (task.content.get(layout.UNIT) for task in coming if isinstance(task, tasks.Units))
    unit = next(filter(None, new_units), _unit_text())
    return {
        str(path): files.read_any_text(path)
        for path in loaded_digest.drop_ins()
        if path not in declared and _weakening(path, unit)
    }


def _unit_text() -> str:
    return files.read_any_text(layout.UNITS / layout.UNIT)


def _weakening(drop_in: Path, unit: str) -> set[str]:
    """Return the directives of a drop-in that the unit does not have, unless they are known to be harmless."""
    ours = unit.splitlines()
    said = re.findall(r"^\s*(\w+)\s*=\s*(.*?)\s*$", files.read_any_text(drop_in), re.MULTILINE)
    return {name for name, value in said if f"{name}={value}" not in ours and not _HARMLESS.fullmatch(name)}
