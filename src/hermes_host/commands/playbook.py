"""Running the collection's playbooks, with a line of progress for each task."""

import os
import signal
import sys
import tempfile
import threading
from pathlib import Path

import ansible_runner

from hermes_host.commands.progress import Progress
from hermes_host.inventory import reach
from hermes_host.inventory.variables import callback_folders, config_file
from hermesctl.base import process
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data

SITE = "hermes_host.agent.site"


def converge(path: Path, hosts: list[str], progress: Progress, variables: Data | None = None) -> list[str]:
    """Run site.yml on these hosts. Gives its closing summary."""
    watcher = _Watcher(progress, several=len(hosts) > 1)
    environment = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "ANSIBLE_NOCOLOR": "1",
        # Nobody sees Ansible's terminal, so a question from ssh or from Ansible would wait for ever.
        "SSH_ASKPASS": "false",
        "SSH_ASKPASS_REQUIRE": "force",
        **dict.fromkeys(("ANSIBLE_ASK_PASS", "ANSIBLE_ASK_VAULT_PASS", "ANSIBLE_BECOME_ASK_PASS"), "false"),
        "ANSIBLE_COLLECTIONS_SCAN_SYS_PATH": "1",
        # Left to itself, ansible-runner turns the check off, and replaces the user's folders of callbacks.
        "ANSIBLE_HOST_KEY_CHECKING": "true",
        "ANSIBLE_CALLBACK_PLUGINS": os.pathsep.join(callback_folders()),
    }
    if config := config_file(path):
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
                inventory=str(path.resolve()),
                limit=",".join(hosts),
                extravars={reach.CHECKS_KEYS: True, **(variables or {})},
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
    if runner.rc:
        raise Failure("\n".join(watcher.failures) or process.last_lines(output))
    return watcher.summary


class _Watcher:
    def __init__(self, progress: Progress, *, several: bool) -> None:
        self.progress, self.several = progress, several
        self.failures: list[str] = []
        self.summary: list[str] = []

    def see(self, event: Data) -> bool:
        kind, data = event.get("event"), event.get("event_data", {})
        result = data.get("res", {})
        whose = f"{data.get('host')}: " if self.several else ""
        if kind == "playbook_on_task_start" and data["task_action"].startswith("hermes_host."):
            self.progress.step(data["task"])
        elif kind in ("runner_on_failed", "runner_on_unreachable") and not data.get("ignore_errors"):
            said = str(result.get("msg") or result.get("stdout"))
            self.failures.append(f"{whose}{data['task']}: {reach.changed_key(said) or said}")
        elif kind == "runner_on_ok" and data["task_action"] == "ansible.builtin.debug":
            self.summary += [whose + line for line in result["msg"]]
        elif kind == "runner_on_ok":
            for change in result.get("changes", ()):
                self.progress.detail(whose + change)
        return False  # do not store the event
