"""Progress for long commands: a line for each step and each change, and on a terminal a clock."""

import json
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress

from hermes_host.commands import queue
from hermes_host.inventory import connection
from hermes_host.inventory.host import Host
from hermes_host.proxmox import cluster
from hermesctl.base import redact
from hermesctl.base.errors import Failure
from hermesctl.base.run import Change
from hermesctl.contract.exchange import RUN_FIELD, STEP_FIELD


class Progress(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self._started, self._stream, self._console = time.monotonic(), sys.stdout, None
        self.last_step = ""
        if self._stream.isatty():
            from rich import console, progress  # slow to import

            self._console = console.Console(file=self._stream, highlight=False, markup=False, soft_wrap=True)
            columns = progress.SpinnerColumn(), progress.TimeElapsedColumn()
            clock = progress.Progress(*columns, console=self._console, transient=True, redirect_stdout=False)
            self.enter_context(clock).add_task("", total=None)

    def step(self, text: str) -> None:
        minutes, seconds = divmod(int(time.monotonic() - self._started), 60)
        self.last_step = text
        self._print(f"[{minutes}:{seconds:02}] {text}")

    def detail(self, text: str) -> None:
        self._print(f"         {text}")

    def _print(self, line: str) -> None:
        if self._console:
            self._console.print(redact.printable(line))
        else:
            print(redact.printable(line), file=self._stream, flush=True)


class HostProgress:
    """Shows the changes of one host's converge as they happen, from the host's journal, over a second SSH session.

    Ansible returns a task's output only at its end. What the journal has not shown by then is taken from the reply.
    """

    _printing = threading.Lock()

    def __init__(self, progress: Progress, host: Host, *, is_named: bool) -> None:
        self._progress, self._prefix, self._shown = progress, f"{host.name}: " if is_named else "", set[str]()
        self._command: list[str] = []
        self._journal: subprocess.Popen[bytes] | None = None
        entries = [f"{RUN_FIELD}={queue.RUNNER.id}", "_UID=0"]  # not the agent's, who could write such entries too
        with suppress(Failure):  # a host that ssh cannot reach shows its changes at the end
            words = ["journalctl", "--follow", "--lines=all", "--all", "--output=json", *entries]
            self._command = connection.ssh_command(host, cluster.leased_address, words, connection.UNATTENDED)

    def follow(self) -> None:
        if self._command:
            nowhere = subprocess.DEVNULL
            self._journal = subprocess.Popen(self._command, stdin=nowhere, stdout=subprocess.PIPE, stderr=nowhere)
            threading.Thread(target=self._read, args=[self._journal], daemon=True).start()

    def finish(self, changes: list[Change]) -> None:
        journal, self._journal = self._journal, None
        if journal:
            journal.terminate()
            journal.wait()
        for change in changes:
            self.show(change.resource, change.what)

    def show(self, step: str, what: str = "") -> None:
        with self._printing:
            if (line := redact.printable(what or step)) in self._shown:
                return
            self._shown.add(line)
            if step and self._progress.last_step != self._prefix + step:
                self._progress.step(self._prefix + step)
            if what:
                self._progress.detail(what)

    def _read(self, journal: subprocess.Popen[bytes]) -> None:
        for line in journal.stdout or ():
            with suppress(ValueError):  # a line that a login script has printed, or that the end has cut short
                entry = json.loads(line)
                if self._journal:
                    self.show(entry[STEP_FIELD], entry["MESSAGE"].removeprefix(entry[STEP_FIELD]).removeprefix(": "))
