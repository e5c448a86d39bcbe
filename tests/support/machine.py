"""A host for a reconciler to work on, with no container: a scratch folder for its paths, and recorded commands."""

import os
import pwd
import shlex
import subprocess
from concurrent.futures import Future
from pathlib import Path
from types import SimpleNamespace

from hermesctl import resources
from hermesctl.base import log, process, typed
from hermesctl.base.run import Run
from hermesctl.contract import layout
from hermesctl.contract.exchange import Request, Resource, Runner
from hermesctl.engine import entry, preflight
from hermesctl.hermes import agent
from hermesctl.services.store import apt
from support import declare

_ONLY_LOOK = ("dpkg-query", "systemctl show", "systemctl is-active", "journalctl", "nft list", "sshd -T", "docker ps")


class Machine:
    def __init__(self, folder, monkeypatch):
        self.root = folder
        # By the start of a command line: its output, its status, or a function that gives either.
        self.facts = {}
        self.commands = []  # those that change something
        self.proofs = []
        self.real = ["git", "ssh-keygen"]  # the programs that do run
        for name, path in vars(layout).copy().items():
            if isinstance(path, Path):
                monkeypatch.setattr(layout, name, folder / path.relative_to("/"))
        for path in (layout.HERMES_HOME, layout.RUN):
            path.mkdir(parents=True)
        user = pwd.getpwuid(os.geteuid())
        user = pwd.struct_passwd((*user[:5], str(layout.HOME), user.pw_shell))
        self.agent = agent.Agent(user, layout.HERMES_HOME, layout.MANAGED)
        monkeypatch.setattr(agent, "hosted", lambda: self.agent)
        # These look at the real machine, or write to its journal.
        monkeypatch.setattr(preflight, "require_a_fit_host", lambda: None)
        monkeypatch.setattr(preflight, "update_hermesctl", lambda _: None)
        monkeypatch.setattr(entry, "log", SimpleNamespace(to_journal=lambda _: None, ignoring=log.ignoring))
        self._really_start = process.start
        monkeypatch.setattr(process, "start", self._start)

    def apply(self, task, *, check=False, **options):
        """Gives the run, with `said` for its changes and `commands` for what it ran."""
        apt._installed.cache_clear()
        self.commands = []
        run = Run(check=check, prove=self.prove, **{"may_probe": False} | options)
        resources.apply_and_keep(task, "role", run)
        run.said, run.commands = [self.plain(change.what) for change in run.changes], self.commands
        run.noted = [str(note) for note in run.notes]
        return run

    def converge(self, task, **options):
        """A check that writes nothing, and then a run that makes the same changes."""
        before = self.snapshot()
        check = self.apply(task, check=True, **options)
        assert (check.commands, self.snapshot()) == ([], before)
        run = self.apply(task, **options)
        assert run.said == check.said
        return run

    def is_settled(self, task, **options):
        run = self.apply(task, check=True, **options)
        return not run.changes and not run.has_stale_records

    def send(self, *listed, desired=None, role="role", abandoned=None, **fields):
        """A whole converge of these tasks, as the action plugin asks for it. Gives the reply."""
        apt._installed.cache_clear()
        self.commands, desired = [], desired or declare.desired()
        named = [Resource(each.module, typed.dump(each), role, each.key) for each in listed]
        given = {"config": desired.config, "release": desired.hermes, "resources": named, "may_probe": False} | fields
        request = Request(host="hermes", runner=Runner("1", "one@desk"), **given)
        reply = entry.answer(typed.load(Request, typed.dump(request), "request"), abandoned or Future())
        reply.said = [self.plain(change.what) for change in reply.changes]
        return reply

    def prove(self, proof):
        self.proofs.append(proof)

    def snapshot(self):
        return {path: path.is_file() and path.read_bytes() for path in self.root.rglob("*")}

    def plain(self, text):
        return text.replace(str(self.root), "")

    def _start(self, command, **options):
        program, *words = map(str, command)
        if program in self.real:
            return self._really_start(command, **options)
        if program == "apt-get":
            words = [word for word in words if not word.startswith(("--option", "--quiet", "--yes", "--no-"))]
        line = self.plain(shlex.join([Path(program).name, *words]))
        if not line.startswith(_ONLY_LOOK) and not {"--simulate", "--print-uris"} & set(words):
            self.commands.append(line)
        fact = self.facts.get(max((start for start in self.facts if line.startswith(start)), key=len, default=""), "")
        fact = (fact(line) if callable(fact) else fact) or ""
        status, output = (fact, "") if isinstance(fact, int) else (0, fact)
        return process.in_a_thread(lambda: subprocess.CompletedProcess(command, status, output, ""))
