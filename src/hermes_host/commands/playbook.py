"""Running the collection's playbooks, with a line of progress for each task."""

import os
import signal
import sys
import tempfile
import threading
from dataclasses import dataclass, field
from pathlib import Path

import ansible_runner

from hermes_host.commands.progress import Progress
from hermes_host.inventory import connection, host_keys, sources
from hermes_host.inventory.sources import Sources
from hermesctl.base import process
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data

SITE = "hermes_host.agent.site"


@dataclass
class Outcome:
    """Of one host."""

    changes: list[Data] = field(default_factory=list)  # each as Ansible shows a diff
    notes: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    has_ended: bool = False


def converge(inventory: Sources, hosts: list[str], progress: Progress, variables: Data | None = None) -> list[str]:
    """Run site.yml on these hosts, and fail unless it succeeds on all. Gives its closing summary."""
    outcomes = run(inventory, hosts, progress, variables).values()
    if failures := [failure for outcome in outcomes for failure in outcome.failures]:
        raise Failure("\n".join(failures))
    return [note for outcome in outcomes for note in outcome.notes]


def run(
    inventory: Sources,
    hosts: list[str],
    progress: Progress | None,
    variables: Data | None = None,
    *,
    check: bool = False,
) -> dict[str, Outcome]:
    watcher = _Watcher(progress, hosts)
    environment = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "ANSIBLE_NOCOLOR": "1",
        # Nobody sees Ansible's terminal, so a question from ssh or from Ansible would wait for ever.
        "SSH_ASKPASS": "false",
        "SSH_ASKPASS_REQUIRE": "force",
        **dict.fromkeys(("ANSIBLE_ASK_PASS", "ANSIBLE_ASK_VAULT_PASS", "ANSIBLE_BECOME_ASK_PASS"), "false"),
        "ANSIBLE_COLLECTIONS_SCAN_SYS_PATH": "1",
        "OBJC_DISABLE_INITIALIZE_FORK_SAFETY": "YES",  # or on macOS a worker crashes at its first HTTP call
        # Left to itself, ansible-runner turns the check off, and replaces the user's folders of callbacks.
        "ANSIBLE_HOST_KEY_CHECKING": "true",
        "ANSIBLE_CALLBACK_PLUGINS": os.pathsep.join(sources.callback_folders()),
    }
    if config := sources.config_file(inventory):
        environment["ANSIBLE_CONFIG"] = str(config)

    interrupted = threading.Event()
    handlers = {
        number: signal.signal(number, lambda *_: interrupted.set())
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    }
    # ansible-runner writes our environment, with any secret in it, to its folder: keep that off the disk.
    in_memory = "/dev/shm" if Path("/dev/shm").is_dir() else None
    try:
        with tempfile.TemporaryDirectory(dir=in_memory) as scratch:
            runner = ansible_runner.run(
                private_data_dir=scratch,
                project_dir=str(Path.cwd()),
                playbook=SITE,
                inventory=sources.for_ansible(inventory),
                limit=",".join(hosts),
                cmdline="--check --diff" if check else None,
                extravars={connection.CHECKS_KEYS: True, **(variables or {})},
                fact_cache_type="as configured",  # with jsonfile, its default, it would replace the user's cache
                envvars=environment,
                suppress_env_files=True,
                settings={"pexpect_timeout": 1},
                quiet=True,
                event_handler=watcher.see,
                cancel_callback=interrupted.is_set,
            )
            with runner.stdout as stream:
                output = stream.read()
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if interrupted.is_set():
        raise KeyboardInterrupt
    for outcome in watcher.outcomes.values():
        if not (outcome.has_ended or outcome.failures):  # Ansible itself gave up
            outcome.failures.append(process.last_lines(output))
    return watcher.outcomes


class _Watcher:
    def __init__(self, progress: Progress | None, hosts: list[str]) -> None:
        self.progress, self.outcomes = progress, {name: Outcome() for name in hosts}

    def see(self, event: Data) -> bool:
        kind, data = event.get("event"), event.get("event_data", {})
        if kind == "playbook_on_task_start" and data["task_action"].startswith("hermes_host.") and self.progress:
            self.progress.step(data["task"])
        elif outcome := self.outcomes.get(data.get("host")):
            self._take(outcome, str(kind), data)
        return False  # do not store the event

    def _take(self, outcome: Outcome, kind: str, data: Data) -> None:
        result = data.get("res") or {}
        if kind in ("runner_on_failed", "runner_on_unreachable") and not data.get("ignore_errors"):
            said = str(result.get("msg") or result.get("stdout"))
            outcome.failures.append(f"{data['task']}: {host_keys.changed_key(said) or said}")
        elif kind == "runner_on_ok" and data["task_action"] == "ansible.builtin.debug":
            outcome.notes += result["msg"]
        elif kind == "runner_on_ok":
            outcome.has_ended |= data["task_action"] == "hermes_host.agent.audit"
            if "changes" in result:
                outcome.changes += result.get("diff") or ()
            elif result.get("changed"):  # one of Ansible's own modules
                outcome.changes.append({"prepared": data["task"][:1].lower() + data["task"][1:]})
            if self.progress:
                for change in result.get("changes", ()):
                    self.progress.detail(f"{data['host']}: {change}" if len(self.outcomes) > 1 else change)
