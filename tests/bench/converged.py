"""Measurements on converged hosts."""

import copy
import statistics
import subprocess
from functools import partial

import yaml

from bench.timing import compared, seconds, side_by_side
from support import tools, upstream

# Prints for how long no connected gateway was there, once its input ends.
_WATCH = """
import json, os, select, sys, time
away, last = 0, time.monotonic()
while not select.select([sys.stdin], [], [], 0.05)[0]:
    try:
        state = json.load(open("/home/hermes/.hermes/gateway_state.json"))
        os.kill(state["pid"], 0)
        states = {state["gateway_state"], *(each["state"] for each in state["platforms"].values())}
        is_up = states == {"running", "connected"}
    except (OSError, ValueError, KeyError):
        is_up = False
    away, last = away + (0 if is_up else time.monotonic() - last), time.monotonic()
print(away)
"""
_PEAK = """
import atexit, re, runpy, sys
atexit.register(lambda: print(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]))
sys.argv.pop(0)
runpy.run_path(sys.argv[0], run_name="__main__")
"""
COST = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss)
"""


def no_change(lab):
    result = lab.converge()
    assert result.changed == 0, result.stdout


def edit_a_job(lab):
    job = next(iter(lab.settings["hermes_cron"].values()))
    job["schedule"] = "every 3d" if job["schedule"] == "every 2d" else "every 2d"


def one_change(lab):
    edit_a_job(lab)
    result = lab.converge()
    assert len(result.changes) == 1, result.stdout


def up_no_change(lab):
    result = lab.hermes_host("up", "--yes")
    assert (result.returncode, "nothing to change" in result.stdout) == (0, True), result.output


def up_one_change(lab):
    edit_a_job(lab)
    result = lab.hermes_host("up", "--yes")
    assert (result.returncode, "change the cron job" in result.stdout) == (0, True), result.output


def against_trivial_tasks(lab, runs):
    [_, play] = yaml.safe_load((tools.ROOT / "playbooks/site.yml").read_text())
    tasks = [{"ansible.builtin.file": {"path": "/etc", "state": "directory"}} for _ in range(22)]
    at_their_quickest = {"ansible_pipelining": True, "ansible_python_interpreter": "/usr/bin/python3"}
    (lab.scratch / "trivial.yml").write_text(yaml.safe_dump([play | {"vars": at_their_quickest, "tasks": tasks}]))
    trivial = ("ansible-playbook", "-i", lab.write_inventory(), lab.scratch / "trivial.yml")
    ours = {"no_change_converge": no_change, "one_change_converge": one_change}
    ours |= {"up_no_change": up_no_change, "up_one_change": up_one_change}
    return {name: side_by_side(name, partial(ours[name], lab), lambda: tools.run(*trivial), runs) for name in ours}


def probe_and_audit(lab, runs):
    def after(script, command):
        def measure():
            lab.script(**script)
            return seconds(lambda: lab.sh(command))

        return measure

    # The yardstick's model answers at once.
    slow = {entry["model"]: {"delay": 1} for entry in lab.settings["hermes_models"]}
    commands = {"probe": after(slow, "switch-model probe"), "audit": after({}, "hermesctl audit")}
    commands["audit_anew"] = after({}, "rm -f /run/hermes-host-rehearsal.json; hermesctl audit")
    return {
        name: side_by_side(name, ours, after({}, "hermes -z hi"), runs, lambda run: run())
        for name, ours in commands.items()
    }


def memory(lab):
    commands = ("switch-model probe", "hermesctl audit", "hermesctl sync")
    peaks = {
        line: lab.container.run("python3", "-Ic", _PEAK, *f"/usr/local/bin/{line}".split()).split()[-1]
        for line in commands
    }
    resident = lab.sh("pgrep -cf '[/]usr/local/bin/(hermesctl|switch-model)' || true")
    return {
        "peak_mb": {line: round(int(peak) / 1000) for line, peak in peaks.items()},
        "resident_processes": int(resident),
    }


def minute_check(lab, runs):
    """With all that it can do turned on, and nothing to tell. The figures include the programs that it starts."""
    before = copy.deepcopy(lab.settings)
    lab.settings["hermes_alerts"] = {"heartbeat": "http://127.0.0.1:18110/page.html", "metrics": True}
    lab.settings["hermes_spend"] = {"daily_usd": 100}
    lab.converge()
    lab.ask("hello")
    samples = [lab.container.run("python3", "-Ic", COST, "hermesctl", "run-monitor").split() for _ in range(runs + 1)]
    assert lab.sh("grep ^hermes_healthy /var/lib/prometheus/node-exporter/hermes.prom") == "hermes_healthy 1"
    lab.settings = before
    lab.converge()
    cpu, peak = (statistics.median(float(each[column]) for each in samples[1:]) for column in (-2, -1))
    return {"minute_check": {"cpu_seconds": round(cpu, 2), "peak_mb": round(peak / 1000)}}


def downtime(lab, runs):
    def away(action):
        watch = [*lab.container.entering(), "python3", "-c", _WATCH]
        with subprocess.Popen(watch, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as watcher:
            action()
            return float(watcher.communicate()[0])

    def restart():
        lab.sh("systemctl restart hermes-gateway")
        lab.converge(tags="gateway")

    def change():
        lab.settings["hermes_config"]["memory"]["memory_char_limit"] += 1
        lab.converge()

    def upgrade():
        other = upstream.declared("0.19.0")
        lab.settings |= dict.fromkeys(other) if lab.settings["hermes_commit"] else other
        lab.converge()

    restarts, changes, upgrades = zip(
        *([away(each) for each in (restart, change, upgrade)] for _ in range(runs)), strict=True
    )
    return {
        "downtime_on_a_config_change": compared("config change", changes, restarts),
        "downtime_on_an_upgrade": compared("upgrade", upgrades, restarts),
    }


def tenfold_host(usual, large, runs):
    for lab, factor in ((usual, 1), (large, 10)):
        lab.settings["hermes_cron"] = {f"job{n}": {"schedule": "every 9d", "script": "true"} for n in range(3 * factor)}
        lab.settings["hermes_mcp_servers"] = {
            f"s{n}": {"command": "/opt/tests/mcp_server.py"} for n in range(2 * factor)
        }
        lab.as_agent(
            f"cd hermes-config/skills; for n in $(seq {20 * factor}); do cp -r homelab s$n; done; hermesctl sync"
        )
        lab.converge()
    trips = {name: lab.converge("-vvv").stdout.count("SSH: EXEC") for name, lab in (("large", large), ("usual", usual))}
    return {
        "tenfold_host": side_by_side("tenfold host", lambda: no_change(large), lambda: no_change(usual), runs)
        | {"round_trips": trips},
        "tenfold_one_change": side_by_side("its change", lambda: one_change(large), lambda: one_change(usual), runs),
    }


def several_hosts(labs, runs):
    hosts = {
        f"host{number}": copy.deepcopy(lab.settings) | lab.container.connection() for number, lab in enumerate(labs)
    }
    play = (
        "ansible-playbook",
        "-i",
        tools.write_inventory(labs[0].scratch / "all.yaml", **hosts),
        "playbooks/site.yml",
    )
    return side_by_side(f"{len(labs)} hosts", lambda: tools.run(*play), lambda: no_change(labs[0]), runs)
