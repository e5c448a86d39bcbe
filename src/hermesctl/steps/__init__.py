"""Reconcilers. Each module has `reconcile(desired, run)`, which looks first and changes only what differs."""

import os
import stat
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

from hermesctl import files, records
from hermesctl.files import Data

# In the order of site.yml. Each keeps its desired state on the host.
STEPS = ("base", "toolchain", "hermes", "mcp", "access", "brain", "config", "cron", "gateway")


@dataclass(frozen=True)
class Change:
    what: str
    before: str = ""
    after: str = ""
    is_drift: bool = True  # false for upkeep that makes no difference to the agent

    def as_diff(self) -> Data:
        if self.before == self.after:
            return {"prepared": self.what}
        return {
            "before_header": self.what,
            "after_header": self.what,
            "before": self.before,
            "after": self.after,
        }


@dataclass
class Run:
    check: bool = False
    connection: str = "ssh"  # how this run reaches the host: ssh, other, or trial for `try`
    secrets: dict[str, str] = field(default_factory=dict)
    changes: list[Change] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # for the summary at the end of a converge
    reloads: list[str] = field(default_factory=list)  # what the gateway loads, and this run changes
    facts: Data = field(default_factory=dict)  # for the role

    def step(self, name: str, desired: Data) -> None:
        import_module(f"hermesctl.steps.{name}").reconcile(desired, self)

    def change(self, what: str, before: str = "", after: str = "", *, is_drift: bool = True) -> bool:
        """Report a difference, and say whether to mend it."""
        self.changes.append(Change(what, before, after, is_drift))
        return not self.check

    def record(self, part: str, desired: Data) -> None:
        """Keep the desired state on the host, for the commands that run there without Ansible."""
        if records.desired(part) != desired and self.change(f"record the declared {part}"):
            files.write_record(records.desired_file(part), desired)

    def file(self, path: Path, text: str, mode: int = 0o644) -> bool:
        """Have one of root's files hold this text or, if that is empty, be absent. Gives whether it was changed."""
        old = path.read_bytes().decode(errors="replace") if path.exists() else ""
        if old == text or not self.change(str(path), old, text):
            self.permissions(path, mode)
            return False
        files.write(path, text, mode) if text else path.unlink()
        return True

    def link(self, path: Path, target: Path) -> None:
        if not files.links_to(path, target) and self.change(f"link {path} to {target}"):
            files.link(path, target)

    def permissions(self, path: Path, mode: int, group: int = 0) -> None:
        """Have root own a path that exists."""
        if not path.exists():
            return
        found = path.stat()
        differs = (found.st_uid, found.st_gid, stat.S_IMODE(found.st_mode)) != (0, group, mode)
        if differs and self.change(f"make {path} root's, with mode {mode:o}"):
            os.chown(path, 0, group)
            path.chmod(mode)
