"""Who can make the agent do what."""

import os
from collections.abc import Iterator
from pathlib import Path

from hermesctl.audit.subject import Subject
from hermesctl.base import tree, yamledit
from hermesctl.contract import postures
from hermesctl.contract.findings import Finding, finding, some

_LOCAL = ("cli", "cron")
_TRUE = ("1", "true", "yes", "on")


def toolsets(subject: Subject) -> Iterator[Finding]:
    listed = subject.declared.toolsets if subject.declared else {}
    for platform, resolved in subject.hermes["toolsets"].items():
        effective = set(resolved)
        yield finding("tools.effective", f"{platform}: {', '.join(sorted(effective)) or 'none'}")
        allowed = set(listed[platform]) if platform in listed else None
        if subject.posture == "guests" and platform not in _LOCAL:
            allowed = set(postures.GUEST_TOOLSETS) & set(postures.GUEST_TOOLSETS if allowed is None else allowed)
        if allowed is not None and (excess := effective - set(allowed)):
            yield finding("tools.mismatch", f"{platform} also gets {some(excess, 30)}.")


def settings(subject: Subject) -> Iterator[Finding]:
    seen = subject.hermes["config"]
    for key, value in tree.leaves(subject.agent.declared.policy()):
        if not yamledit.same(tree.get(seen, key), value):
            yield finding("posture.setting", f"Hermes does not see {tree.dotted(key)} as declared.")
    never_asks = tree.get(seen, ("approvals", "mode")) in ("off", False)
    never_asks |= str(subject.hermes["variables"]["HERMES_YOLO_MODE"]).lower() in _TRUE
    if subject.posture and never_asks != (subject.posture == "autonomous"):
        yield finding(
            "posture.setting", f"approvals.mode is {'' if never_asks else 'not '}off, under {subject.posture}."
        )
    if subject.posture == "guests":
        if str(tree.get(seen, ("skills", "write_approval"))).lower() not in _TRUE:
            yield finding("posture.setting", "skills.write_approval is off, so a guest can install a skill.")
        if tree.get(seen, ("skills", "inline_shell"), False):
            yield finding("posture.setting", "skills.inline_shell is on, so loading a skill can run commands.")
        private = [tree.get(seen, (name, "allow_private_urls")) for name in ("security", "browser")]
        if any(str(each).lower() in _TRUE for each in (*private, subject.variables.get("HERMES_ALLOW_PRIVATE_URLS"))):
            yield finding("posture.setting", "allow_private_urls is on, so a guest can browse the lab.")
        folder = Path(str(tree.get(seen, ("terminal", "cwd"), "."))).expanduser()
        if tree.get(seen, ("gateway", "strict")) is not True or not folder.is_absolute() or any(folder.glob("*")):
            yield finding("posture.files", "MEDIA: in a reply, or @file: in a message, can read the host's files.")


def access(subject: Subject) -> Iterator[Finding]:
    for name, value in subject.hermes["variables"].items():
        is_open = str(value).lower() in _TRUE if "ALLOW_ALL" in name else "*" in str(value).split(",")
        if is_open and "ALLOW" in name:
            yield finding("posture.open", f"{name}{_source(subject, name)} lets everyone in.")
    for platform, scopes in subject.hermes["access"].items():
        for scope, policy in scopes.items():
            where = f"On {platform}, in {'direct chats' if scope == 'dm' else 'channels'},"
            if not policy["admins"]:
                yield finding("posture.admins", f"{where} everyone is an admin.")
            elif excess := set(policy["commands"]) - set(postures.GUEST_COMMANDS):
                yield finding(
                    "posture.admins", f"{where} guests have {some(excess)}.", "Leave them help, whoami and status."
                )


def _source(subject: Subject, variable: str) -> str:
    return "" if subject.variables.get(variable) or "ALLOW_ALL" not in variable else ", set by allow_all_users,"


def identity(subject: Subject) -> Iterator[Finding]:
    if subject.posture == "guests":
        places = (Path(subject.hermes["code"]), subject.agent.managed_dir / "config.yaml")
        if own := [path for path in places if not path.exists() or os.access(path, os.W_OK, effective_ids=True)]:
            yield finding("posture.identity", f"{subject.agent.user.pw_name} is not kept from changing {some(own)}.")
