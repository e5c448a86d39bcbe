"""Running site.yml inside the command's own process.

Ansible is then imported once, and its tasks inherit the hosts that the command has loaded, secrets included.
"""

import io
import json
import os
import signal
import sys
from collections.abc import Collection
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from dataclasses import dataclass, field

from hermes_host.commands.progress import HostProgress, Progress
from hermes_host.inventory import connection, host_keys, sources
from hermes_host.inventory.host import Host
from hermes_host.inventory.sources import Sources
from hermesctl.base import process, typed
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.base.run import Change
from hermesctl.contract.exchange import Reply

SITE, APPLY, CALLBACK = "hermes_host.agent.site", "hermes_host.agent.apply", "hermes_host.agent.outcome"


@dataclass
class Options:
    variables: Data = field(default_factory=dict)  # as with -e
    check: bool = False
    may_probe: bool = True
    prunes: bool = False
    applies_if_unchanged: Collection[str] = ()  # in a check, the hosts that go on to their audit if nothing differs


@dataclass
class Playbook:
    """A run of the playbook, as its plugins see it."""

    hosts: dict[str, Host]
    options: Options
    progress: dict[str, HostProgress]
    replies: dict[str, Reply] = field(default_factory=dict)
    before_apply: dict[str, Change] = field(default_factory=dict)  # by host, the install of Python

    def applying(self, name: str) -> None:
        if name in self.progress:
            self.progress[name].follow()

    def take(self, name: str, task: str, result: Data, *, has_failed: bool) -> None:
        if "reply" in result:
            self.replies[name] = typed.load(Reply, json.loads(result["reply"]), "reply")
            if name in self.before_apply:
                self.replies[name].changes.insert(0, self.before_apply[name])
        elif has_failed:
            said = process.last_lines(f"{result['stdout']}\n{result['stderr']}") if "rc" in result else result["msg"]
            step = "" if result.get("unreachable") else f"{task}: "
            self.replies[name] = Reply(failure=f"{step}{host_keys.changed_key(said) or said}")
        if name in self.progress and name in self.replies:
            self.progress[name].finish(self.replies[name].changes)
        elif name in self.progress and result.get("changed"):
            self.before_apply[name] = Change(task)
            self.progress[name].show(task)


current: Playbook | None = None


def loaded(name: str) -> Host | None:
    """Return the host as the command has loaded it, or None under a plain ansible-playbook."""
    return current.hosts[name] if current else None


def converge(inventory: Sources, host: Host, progress: Progress, variables: Data | None = None) -> list[str]:
    """Run site.yml on one host, and fail unless it succeeds. Return its closing notes."""
    reply = run(inventory, [host], Options(variables or {}), progress)[host.name]
    if reply.failure:
        raise Failure("\n".join([*map(str, reply.notes), reply.failure]))
    return list(map(str, reply.notes))


def run(inventory: Sources, hosts: list[Host], options: Options, progress: Progress | None = None) -> dict[str, Reply]:
    global current
    if not hosts:
        return {}
    shown = {each.name: HostProgress(progress, each, is_named=len(hosts) > 1) for each in hosts} if progress else {}
    current = playbook = Playbook({each.name: each for each in hosts}, options, shown)
    # Nobody sees Ansible's terminal, so a question from ssh would wait for ever.
    os.environ.update(SSH_ASKPASS="false", SSH_ASKPASS_REQUIRE="force")
    if sys.platform == "darwin":  # or Python asks the system for its proxies, which crashes a forked process
        os.environ.setdefault("no_proxy", "localhost")
    output = io.StringIO()
    with ExitStack() as stack, redirect_stdout(output), redirect_stderr(output):
        for each in shown.values():
            stack.callback(each.finish, [])
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # Ansible sets handlers of its own
            stack.callback(signal.signal, number, signal.getsignal(number))
        try:
            _execute(inventory, hosts, options)
        except KeyboardInterrupt:
            if progress:
                progress.step("Stopped. Each host finishes or rolls back by itself. See: hermes-host logs HOST")
            raise
        finally:
            current = None
    given_up = Reply(failure=process.last_lines(output.getvalue()) or "Ansible has stopped, and gave no reason.")
    return {each.name: playbook.replies.get(each.name, given_up) for each in hosts}


def _execute(inventory: Sources, hosts: list[Host], options: Options) -> None:
    """Do what ansible-playbook does, but for its set-up, which `sources` has done and Ansible allows only once."""
    from ansible import constants, context
    from ansible.cli.playbook import PlaybookCLI
    from ansible.errors import AnsibleError
    from ansible.executor.playbook_executor import PlaybookExecutor
    from ansible.inventory.manager import InventoryManager
    from ansible.utils.context_objects import CLIArgs
    from ansible.utils.vars import load_extra_vars, load_options_vars
    from ansible.vars.manager import VariableManager

    variables = json.dumps({connection.CHECKS_KEYS: True, **options.variables})
    words = [SITE, "-e", variables, *(f"--inventory={each}" for each in sources.for_ansible(inventory))]
    cli = PlaybookCLI(["ansible-playbook", *words, *(["--check"] if options.check else [])])
    cli.init_parser()
    arguments = cli.post_process_args(cli.parser.parse_args(cli.args[1:]))
    arguments.tags, arguments.skip_tags = ["all"], []  # those of ansible.cfg would leave out roles unseen
    context.CLIARGS = CLIArgs.from_options(arguments)
    load_extra_vars.extra_vars = load_options_vars.options_vars = None  # they remember an earlier command line
    constants.CALLBACKS_ENABLED = list({*(constants.CALLBACKS_ENABLED or ()), CALLBACK})
    loader = hosts[0].variables.loader
    try:
        managed = InventoryManager(loader, sources.for_ansible(inventory))
        managed.subset([each.name for each in hosts])
        executor = PlaybookExecutor([SITE], managed, VariableManager(loader, managed, cli.version_info()), loader, {})
        for number in (signal.SIGTERM, signal.SIGHUP):  # as Ctrl-C does, they end the workers and let us clean up
            signal.signal(number, lambda *_: signal.raise_signal(signal.SIGINT))
        executor.run()
    except AnsibleError as error:
        print(error.message)
