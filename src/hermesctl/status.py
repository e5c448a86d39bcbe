"""`hermesctl status`: the host in one line, from files and systemd alone."""

from hermesctl import agent, records, tree, yamlfile
from hermesctl.files import Data
from hermesctl.gateway import health, unit
from hermesctl.models import chain


def read() -> Data:
    hosted, status = agent.hosted(), unit.status()
    state, platforms = health.live_state(hosted, status), hosted.declared("gateway").get("platforms", [])
    with hosted.acting():
        routes = chain.of(yamlfile.read(hosted.config_file))
    return {
        "healthy": bool(state) and not health.disconnected(state, platforms),
        "version": records.release()["version"],
        "gateway": status["ActiveState"],
        "platforms": {name: tree.get(state, ("platforms", name, "state"), "down") for name in platforms},
        "model": chain.describe(routes[:1]),
    }
