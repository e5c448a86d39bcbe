"""What is read once for all checks of one run of the monitor."""

import time
from datetime import datetime
from functools import cached_property

from hermesctl.base import tree, yamlfile
from hermesctl.base.files import Data
from hermesctl.contract import chain
from hermesctl.contract.desired import Gateway, Watch
from hermesctl.contract.findings import Finding
from hermesctl.contract.platforms import PLATFORMS
from hermesctl.hermes import applied, root_secrets, traffic
from hermesctl.hermes.agent import Agent
from hermesctl.services.gateway import credentials, health, network, unit
from hermesctl.services.monitor.state import MonitorState


class MonitorContext:
    def __init__(self, hosted: Agent, state: MonitorState, audited: list[Finding] | None = None) -> None:
        """`audited` has the findings of an audit that has just run. They take the place of the stored ones."""
        self.hosted, self.state, self.audited = hosted, state, audited
        self.declared = _declared(hosted, state)
        # First, as they may take seconds, and what the gateway says of itself must not be older.
        self.verdicts = ask_the_platforms(hosted)
        self.now, self.unit = int(time.time()), unit.status()
        with hosted.acting():
            self.history = traffic.read(traffic.History, hosted.home)
            self.live = traffic.read(traffic.Live, hosted.home)

    @cached_property
    def gateway_state(self) -> Data:
        return health.live_state(self.hosted, self.unit)

    @cached_property
    def config(self) -> Data:
        with self.hosted.acting():
            return yamlfile.read(self.hosted.config_file)

    @cached_property
    def routes(self) -> list[chain.Route]:
        return chain.of(self.config)

    def platform(self, name: str, key: str = "state") -> str:
        """Return what the gateway claims of a platform."""
        return str(tree.get(self.gateway_state, ("platforms", name, key), None) or "")


def _declared(hosted: Agent, state: MonitorState) -> Gateway:
    """Return the gateway's record. If that is lost, root's secrets and the state still know where alerts go."""
    if (found := hosted.declared.gateway()) or not applied.has_a_gateway():
        return found or hosted.declared.required(Gateway)
    platforms, urls = [name for name in state.outboxes if name in PLATFORMS], root_secrets.of(root_secrets.ALERTS)
    return Gateway(platforms=[], egress=None, watch=Watch(daily_probe=False, platforms=platforms, urls=list(urls)))


def ask_the_platforms(hosted: Agent) -> dict[str, credentials.Verdict]:
    net = credentials.with_the_real_keys(network.current(hosted))
    names = [name for name in hosted.declared.platforms() if name in PLATFORMS and PLATFORMS[name].calls]
    verdicts = {name: credentials.ask(name, net) for name in names}
    return {name: verdict.result() for name, verdict in verdicts.items()}


def clock(at: float) -> str:
    """Format a time, with the date only if that is not today's."""
    then = datetime.fromtimestamp(min(max(at, 0), 2**32))
    return then.strftime("%H:%M" if then.date() == datetime.now().date() else "%Y-%m-%d %H:%M")
