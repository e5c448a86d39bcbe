"""`hermesctl status`: the host in one line, from files and systemd alone."""

from hermesctl.base import tree, yamlfile
from hermesctl.base.files import Data
from hermesctl.contract import chain
from hermesctl.hermes import agent, records
from hermesctl.services.gateway import health, unit


def read() -> Data:
    hosted, status = agent.hosted(), unit.status()
    state, platforms = health.live_state(hosted, status), hosted.declared.platforms()
    with hosted.acting():
        routes = chain.of(yamlfile.read(hosted.config_file))
    return {
        "healthy": bool(state) and not health.disconnected(state, platforms),
        "version": records.release()["version"],
        "gateway": status["ActiveState"],
        "platforms": {name: tree.get(state, ("platforms", name, "state"), "down") for name in platforms},
        "model": chain.describe(routes[:1]),
    }
