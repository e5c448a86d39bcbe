"""While a converge changes who may do what."""

import time
from concurrent.futures import ThreadPoolExecutor

from hermes_host.commands.try_.fake_services import OWNER
from support.lab import HOME, call, eventually

GUEST = 222
# The config's task, killed once it has written the policy and before it writes the allow lists.
KILLED = """
import json, os, sys
sys.path.append("/usr/local/bin/hermesctl")
from hermesctl.base import envfile
from hermesctl.base.run import Run
from hermesctl.contract import layout
from hermesctl.hermes import applied
from hermesctl.resources import configuration
task = applied.read("configuration")
del task.managed["platform_toolsets"], task.home["platform_toolsets"]
task.env["NEW"] = "1"
sys.addaudithook(lambda event, words: event == "os.rename" and str(words[1]).endswith(".env") and os._exit(9))
configuration.apply(task, Run(secrets=envfile.read(layout.MANAGED / ".env")))
"""


def while_trying(lab, user, text):
    """Converge while the owner's long turn delays any restart, and the user keeps writing."""
    lab.script(shared={"delay": 10})
    since = len(lab.control("model/calls"))
    lab.tell("take your time", chat=-9)
    eventually(lambda: lab.control("model/calls", since=since))
    lab.script()
    with ThreadPoolExecutor() as pool:
        converging, number = pool.submit(lab.converge), 0
        while not converging.done():
            lab.tell(text, user=user, chat=-(number := number + 1) - 100)
            time.sleep(2)
        converging.result()
    lab.ask("all that came before this was seen")
    return [each for each in lab.control("model/calls", since=since) if "proof" in each["heard"]]


def test_a_guest_who_is_removed_or_added_never_has_a_terminal(lab):
    guests = {name: platform.pop("guests") for name, platform in lab.settings["hermes_chat"].items()}
    lab.settings["hermes_posture"] = "personal"
    calls = while_trying(lab, GUEST, call("terminal", command="touch ~/proof"))
    assert calls  # the guest was still let in at first
    assert "it ran" in lab.ask(call("terminal", command="echo it $(echo ran)"))

    lab.settings["hermes_posture"] = "guests"
    for name, platform in lab.settings["hermes_chat"].items():
        platform["guests"] = guests[name]
    calls += while_trying(lab, GUEST, call("terminal", command="touch ~/proof"))
    assert [each for each in calls if "terminal" in each["tools"]] == []
    assert lab.sh("find /home/hermes/proof 2>&- || true") == ""


def test_a_guest_whose_tools_are_narrowed_never_has_the_old_ones_on_what_is_new(lab):
    lab.settings["hermes_toolsets"] = {"chat": ["web"]}
    lab.settings["hermes_ssh"] = {"git_name": "Anything that a role before config brings"}
    assert "everyone was shut out" in lab.converge(tags="access").text
    since = len(lab.control("model/calls"))
    lab.tell("in between", user=GUEST)
    eventually(lambda: "222" in lab.sh(f"grep -hE 'Unauthorized|Blocked' {HOME}/logs/*.log | tail -1"))
    assert lab.control("model/calls", since=since) == []
    lab.converge(tags="config")
    assert "does not exist" in lab.ask(call("skills_list"), user=GUEST)
    lab.keep()  # for the next test's converge


def test_who_loses_access_is_shut_out_before_any_other_role_runs(lab):
    lab.settings["hermes_chat"]["telegram"] = {"owners": [333], "guests": [OWNER]}
    assert "shut out 100000001, 222 on telegram" in lab.converge("--diff", tags="access").text
    assert 'TELEGRAM_ALLOWED_USERS="1"' in lab.sh("cat /etc/hermes/.env")
    assert lab.unit("ActiveState") == "active"
    lab.keep()  # for the next test's converge


def test_a_half_written_config_keeps_the_gateway_down_until_the_next_converge(lab):
    assert lab.container.attempt("python3", "-c", KILLED).returncode == 9
    assert lab.ssh("systemctl", "start", "hermes-gateway").returncode != 0
    assert [each for each in lab.audit() if each.startswith("gateway.down") and "was cut short" in each]
    lab.converge()


def test_a_failure_in_a_later_role_does_not_leave_the_gateway_stopped(lab):
    lab.settings["hermes_config"]["display"]["compact"] = True
    lab.settings["hermes_cron"] = {"job": {"schedule": "every 9d", "script": "true"}}
    lab.as_agent(f"mkdir -p {HOME}/scripts; chmod 500 {HOME}/scripts")
    try:
        assert "Permission denied" in lab.playbook().text
        assert "You said: still there" in lab.ask("still there")
    finally:
        lab.as_agent(f"chmod 700 {HOME}/scripts")
    lab.keep()  # for the next test's converge
