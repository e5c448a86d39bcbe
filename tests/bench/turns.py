"""What the action log costs a turn."""

from bench.timing import compared
from hermes_host.commands.try_.fake_services import OWNER
from support.lab import call, eventually

# From the message to the answer, within the container, so that our own polling adds nothing.
_TURN = """
import json, sys, time, urllib.request
def control(action, **body):
    request = urllib.request.Request(f"http://127.0.0.1:18080/control/telegram/{action}", json.dumps(body).encode())
    request.add_header("Content-Type", "application/json")
    return json.load(urllib.request.urlopen(request))
started, since = time.monotonic(), control("say", text=sys.argv[1], user=int(sys.argv[2]))
while not any("The tool said" in each["text"] for each in control("sent", since=since)):
    assert time.monotonic() < started + 100
    time.sleep(0.02)
print(time.monotonic() - started)
"""
_CALLS = """journalctl --namespace=hermes-actions --output=cat | grep -c '"event":"call"' || true"""


def seconds_of(lab, orders):
    seconds = float(lab.container.run("python3", "-Ic", _TURN, orders, str(OWNER)))
    lab.wait_until_idle()
    return seconds


def overhead(lab, runs):
    """A chat's turn with ten tool calls, on a model that answers at once. The gateway is the same for both."""
    orders = "".join(call("terminal", command=f"echo {number}") for number in range(10))

    def turn(is_logged):
        lab.settings["hermes_actions"] = is_logged
        lab.converge(tags="gateway")
        before = int(lab.sh(_CALLS))
        seconds = seconds_of(lab, orders)
        eventually(lambda: int(lab.sh(_CALLS)) - before == 10 * is_logged)
        return seconds

    turn(is_logged=True)  # to warm up
    samples = {True: [], False: []}
    for is_logged in [True, False, False, True] * 2 * runs:  # the chat grows, which in this order favours neither
        samples[is_logged].append(turn(is_logged))
    del lab.settings["hermes_actions"]
    lab.converge(tags="gateway")
    return {"turn_overhead": compared("turn_overhead", samples[True], samples[False])}
