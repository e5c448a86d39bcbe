"""The real gateway of a Hermes that hermes-host did not install."""

from hermesctl.base import files, tree
from support import tools
from support.lab import eventually


def start(home, *platforms):
    """It needs the fixture `apart`, and ends with its namespace."""
    (state := home.path / "gateway_state.json").unlink(missing_ok=True)  # that of an earlier one
    command = ("setsid", "--fork", "sh", "-c", 'cd; exec hermes gateway run >"$HOME/gateway.out" 2>&1')
    tools.run(*home.inside, *command, env=home.env)
    for name in platforms or ["telegram"]:
        eventually(lambda name=name: tree.get(files.read_json(state), ("platforms", name, "state")) == "connected")


def signal(home, name):
    """Give whether the gateway was there to take it."""
    pid = files.read_json(home.path / "gateway_state.json")["pid"]
    return tools.attempt(*home.inside, "sh", "-c", f"kill -{name} {pid}").returncode == 0


def wait_for_its_end(home):
    eventually(lambda: not signal(home, 0))


def hurry(home):
    """Shorten Hermes' long waits, such as those between two retries, to a tenth. The home needs our hook."""
    with (home.path / "hooks/hermes_host/handler.py").open("a") as handler:
        handler.write("import asyncio; nap = asyncio.sleep\n")
        handler.write("asyncio.sleep = lambda delay, *rest: nap(delay / 10 if 5 <= delay <= 30 else delay, *rest)\n")
