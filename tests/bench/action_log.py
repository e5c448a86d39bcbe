"""Reading the last day of an action log of 500,000 lines, against that of a log with a tenth of the lines."""

from bench.timing import compared, seconds

LINES_A_DAY = 5560
_JOURNALD = "systemd-journald@hermes-actions"
_SETTINGS = "/run/systemd/journald@hermes-actions.conf.d"
# Turns of nine calls, with a file for each day. journald takes no line of the past, so this prints when the last began.
_WRITE = """
import itertools, json, os, socket, subprocess, sys, time
line, numbers, process = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM), itertools.count(1), os.urandom(8).hex()
line.connect("/run/systemd/journal.hermes-actions/socket")
def send(event, **fields):
    fields |= {"format": 1, "event": event, "process": process, "number": next(numbers), "turn": turn}
    fields |= {"source": "telegram", "user": "4242", "model": "a-model"}
    line.send(f"SYSLOG_IDENTIFIER=hermes-action\\nMESSAGE={json.dumps(fields)}\\n".encode())
for day in range(int(sys.argv[1])):
    subprocess.run(["journalctl", "--namespace=hermes-actions", "--sync"], check=True)
    subprocess.run(["journalctl", "--namespace=hermes-actions", "--rotate"], check=True)
    began = time.time()
    for _ in range(int(sys.argv[2]) // 20):
        turn = os.urandom(16).hex()
        send("turn")
        for call in "123456789":
            send("call", call=call, tool="terminal", arguments={"command": f"ls -l /srv/{os.urandom(20).hex()}"})
            send("outcome", call=call, tool="terminal", status="ok", exit_code=0)
        send("end", status="ok", usd=0.01)
print(f"@{began:.6f}")
"""
# The largest sum of the peaks of hermesctl and its children. getrusage would give a child its parent's peak.
_PEAK = """
import contextlib, pathlib, re, subprocess, sys
def read(pid, name):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return pathlib.Path(f"/proc/{pid}/{name}").read_text()
    return ""
run, peak = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL), 0
while run.poll() is None:
    children = [read(pid, "status") for pid in read(run.pid, f"task/{run.pid}/children").split()]
    own = read(run.pid, "status")
    children = [each for each in children if "journalctl" in each]
    peak = max(peak, sum(map(int, re.findall(r"VmHWM:\\s*(\\d+)", "".join([own, *children])))))
print(peak)
"""


def measure(lab, runs):
    """The pair, and the peak memory of reading the last day."""
    lab.sh(f"mkdir -p {_SETTINGS}; printf '[Journal]\\nRateLimitBurst=0\\n' > {_SETTINGS}/bench.conf")
    lab.sh(f"systemctl restart {_JOURNALD}")
    times = []
    for days in (9, 81):
        since = lab.container.run("python3", "-Ic", _WRITE, str(days), str(LINES_A_DAY)).strip()

        def read(since=since):
            story = lab.container.run("hermesctl", "actions", "--since", since).splitlines()
            assert sum(" call terminal " in line for line in story) == LINES_A_DAY // 20 * 9, story[:5]

        times.append([seconds(read) for _ in range(runs + 1)][1:])
    peak = int(lab.container.run("python3", "-Ic", _PEAK, "hermesctl", "actions", "--since", since))
    lab.sh(f"rm -r {_SETTINGS}; systemctl restart {_JOURNALD}")
    lab.sh("journalctl --namespace=hermes-actions --rotate --vacuum-size=1")  # or it would weigh on later figures
    return {"actions_tenfold": compared("actions_tenfold", times[1], times[0])}, round(peak / 1000)
