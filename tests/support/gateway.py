"""The real gateway of a Hermes that hermes-host did not install."""

from hermesctl.base import files, tree
from support import tools
from support.lab import eventually


def start(home, *platforms):
    """It needs the fixture `apart`, and ends with its namespace."""
    command = ("setsid", "--fork", "sh", "-c", 'cd; exec hermes gateway run >"$HOME/gateway.out" 2>&1')
    tools.run(*home.inside, *command, env=home.env)
    state = home.path / "gateway_state.json"
    for name in platforms or ["telegram"]:
        eventually(lambda name=name: tree.get(files.read_json(state), ("platforms", name, "state")) == "connected")
