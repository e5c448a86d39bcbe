"""A container with an agent in it, and the ways a user deals with one: the playbook, SSH and chat."""

import copy
import ctypes
import http.client
import json
import os
import re
import shlex
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import yaml

from hermes_host.commands.try_.container import Container
from hermes_host.commands.try_.fake_services import OWNER
from hermes_host.commands.try_.fake_services.model import SIGNATURE
from hermesctl.base import process, tree
from support import findings, tools

HOME = "/home/hermes/.hermes"
UNDO_LOG = "/var/lib/hermes-host/way-back.json"
DISCORD_PORT = 18090
DISCORD_OWNER, DISCORD_CHANNEL = "100000000000000001", "100000000000000003"
_CALLBACKS = tools.ROOT / "tests/support/callbacks"

_IN_HERMES = """
import os, sys
sys.path.append("/usr/local/bin/hermesctl")
from hermesctl.hermes import agent
command = [*agent.hosted().python(sys.argv[1]), *sys.argv[2:]]
os.execve(command[0], command, agent.hosted().environment())
"""


_passed_on = {}  # by container, the settings that an earlier test has left for the later ones


def eventually(look, seconds=90, pause=0.3, instead=lambda: "nothing"):
    """`instead` tells what there was, for the message of a failure."""
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, f"within {seconds} s: {instead()}"
        time.sleep(pause)
    return found


def let_the_turn_end(gateway_state, noted_turns, pause=0.05):
    """Hermes' count keeps a job that ran as the turn ended. If it stays above 0, our hook's notes decide."""
    if not process.poll(lambda: not gateway_state()["active_agents"], 30, pause):
        eventually(lambda: not noted_turns(), seconds=60, instead=noted_turns)


class Lab:
    def __init__(self, scenario, scratch, container=None):
        self.container = Container(container or f"molecule-{scenario}")
        self.scratch = scratch
        self.inventory = tools.ROOT / "molecule" / scenario / "inventory/hosts.yaml"
        self.settings = self._declared()  # a test edits these, then converges
        self._applied = self._declared()
        self._scripted, self._is_restored = False, True

    def _declared(self):
        written = yaml.safe_load(self.inventory.read_text())["hermes_hosts"]["hosts"]["hermes"]
        return copy.deepcopy(_passed_on.get(self.container.name, written))

    def write_inventory(self):
        return tools.write_inventory(self.scratch / "hosts.yaml", hermes=self.settings | self.container.connection())

    def playbook(self, *options, tags=None, playbook="playbooks/site.yml", **where):
        """The result has Ansible's count `changed`, the `changes` and `warnings`, and `text` without folding."""
        (log := self.scratch / "changes").write_text("")
        where["env"] = where.get("env", {}) | {"ANSIBLE_CALLBACK_PLUGINS": _CALLBACKS, "TESTS_CHANGES": log}
        options = [*options, *(["--tags", tags] if tags else [])]
        result = tools.attempt("ansible-playbook", "-i", self.write_inventory(), playbook, *options, **where)
        counts = re.findall(r"^hermes +: .*changed=(\d+)", result.stdout, re.MULTILINE)
        result.changed = int(counts[0]) if counts else None
        tasks = [json.loads(line) for line in log.read_text().splitlines()]
        result.changes = [text for task in tasks for text in task["changes"]]
        notes = [note for task in tasks for note in task["notes"] if isinstance(note, dict)]  # eed80a4's have no level
        result.warnings = [note["text"] for note in notes if note["level"] == "warning"]
        if "--check" not in options and "TASK [hermes_host.agent.preflight : Install Python" in result.stdout:
            self._applied = copy.deepcopy(self.settings)
        result.text = " ".join(result.output.split())
        return result

    def hermes_host(self, command, *words, **where):
        return tools.attempt("hermes-host", command, "-i", self.write_inventory(), *words, **where)

    @contextmanager
    def running(self, program, *words, cwd=tools.ROOT, env=None):
        """Start a command on this inventory, and yield its process. Whatever is left of it is then killed."""
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")}
        env = inherited | {"PATH": f"{tools.BIN}:{inherited['PATH']}", "NO_COLOR": "1"} | (env or {})
        command = [tools.BIN / program, *words, "-i", self.write_inventory()]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(command, cwd=cwd, env=env, text=True, **pipes) as run:
            try:
                yield run
            finally:
                run.kill()

    def converge(self, *options, **choices):
        result = self.playbook(*options, **choices)
        assert result.returncode == 0, result.output
        return result

    def restore(self):
        if self._scripted:
            self.script()
        self.settings = self._declared()
        if self._is_restored and self._applied != self.settings:
            self.converge("--skip-tags", "verify")

    def use_example(self, name):
        """The example, with stand-ins for its services and secrets. The host is left as the test makes it."""
        inventory = yaml.safe_load((tools.ROOT / "inventory/examples" / name / "hosts.yaml").read_text())
        [example] = inventory["hermes_hosts"]["hosts"].values()
        secrets = {name: f"100000000:{name.lower()}-secret" for name in example["hermes_secrets"]}
        self.settings = tree.merged(example | {"hermes_secrets": secrets}, self._declared())
        self.keep()

    def keep(self):
        """Leave the host as this test has made it."""
        self._is_restored = False

    def pass_on(self):
        """Let the later tests start from this test's settings, which spares the converge that would undo them."""
        _passed_on[self.container.name] = copy.deepcopy(self.settings)

    def audit(self, *options):
        return findings.notable(self.ssh("hermesctl", "audit", "--json", *options).stdout)

    def jobs(self):
        return {job["name"]: job for job in json.loads(self.sh(f"cat {HOME}/cron/jobs.json"))["jobs"]}

    def make_due(self, *names):
        """For the gateway's own scheduler, at its next tick."""
        code = "import sys; from cron import jobs; [jobs.trigger_job(name) for name in sys.argv[1:]]"
        self.in_hermes(code, *names)

    def in_hermes(self, code, *arguments):
        """Run Python as the agent, where Hermes' modules can be imported."""
        return self.as_agent(shlex.join(["python3", "-c", _IN_HERMES, code, *arguments]))

    def rows(self, query):
        code = "import json, sqlite3, sys\nwith sqlite3.connect('.hermes/state.db') as db: "
        code += "print(json.dumps(db.execute(sys.argv[1]).fetchall()))"
        return json.loads(self.as_agent(shlex.join(["python3", "-c", code, query])))

    def sh(self, script):
        return self.container.run("sh", "-ec", script).strip()

    def succeeds(self, script):
        return self.container.attempt("sh", "-c", script).returncode == 0

    def as_agent(self, script):
        return self.container.run("runuser", "-u", "hermes", "--", "sh", "-ec", f"cd; {script}").strip()

    def ssh(self, *command):
        return tools.attempt(*self.container.ssh(), shlex.join(command))

    def config(self):
        return yaml.safe_load(self.sh(f"cat {HOME}/config.yaml"))

    def unit(self, name):
        return self.sh(f"systemctl show --value --property={name} hermes-gateway")

    def exposure(self):
        return float(re.search(r"exposure level .*: ([\d.]+)", self.sh("systemd-analyze security hermes-gateway"))[1])

    def control(self, action, port=18080, /, **arguments):
        """Talk to a stand-in. Tests poll with this, so it starts no process."""

        def post():
            with Path(f"/proc/{self.container.init_pid}/ns/net").open() as network:
                assert ctypes.CDLL(None).setns(network.fileno(), 0) == 0
            with closing(http.client.HTTPConnection("127.0.0.1", port)) as line:
                line.request("POST", f"/control/{action}", json.dumps(arguments), {"Content-Type": "application/json"})
                return json.load(line.getresponse())

        with ThreadPoolExecutor(1) as inside:  # only its thread enters the container's network
            return inside.submit(post).result()

    def script(self, **by_model):
        self._scripted = bool(by_model)
        self.control("model/script", **by_model)

    def tell(self, text, user=OWNER, chat=None):
        """Write on Telegram. Gives a function that lists what the bot has sent since."""
        since = self.control("telegram/say", text=text, user=user, chat=chat)
        return lambda: self.control("telegram/sent", since=since)

    def tell_discord(self, text, user=DISCORD_OWNER, channel=DISCORD_CHANNEL):
        since = self.control("discord/say", DISCORD_PORT, text=text, user=user, channel=channel)
        return lambda: self.control("discord/sent", DISCORD_PORT, since=since)

    def reply(self, sent, containing=SIGNATURE, seconds=100):
        try:
            return eventually(lambda: [message for message in sent() if containing in message["text"]], seconds)[0]
        except AssertionError:
            raise AssertionError(f"No message with {containing!r} in {sent()}") from None

    def ask(self, text, **sender):
        answer = self.reply(self.tell(text, **sender))["text"]
        self.wait_until_idle()
        return answer

    def wait_until_idle(self):
        let_the_turn_end(
            lambda: json.loads(self.sh(f"cat {HOME}/gateway_state.json")),
            lambda: json.loads(self.sh("cat /run/hermes-gateway/live.json")).get("turns"),
            pause=0.3,
        )


def read_until(run, pattern):
    """Return what a running command prints, up to the first line that matches."""
    printed = ""
    for line in run.stdout:
        printed += line
        if re.search(pattern, line):
            return printed
    raise AssertionError(f"No line matches {pattern!r} in:\n{printed}")


def call(tool, **arguments):
    """A line that makes the scripted model call a tool."""
    return f"CALL {tool} {json.dumps(arguments)}\n"


def call_deferred(tool, **arguments):
    """From 0.21.5 a direct call of an MCP tool is refused for everyone: it has to go through `tool_call`."""
    return call("tool_call", calls=[{"name": tool, "arguments": arguments}])
