"""The chain at a glance, from files alone."""

import time

from hermesctl.base import table, tree, typed, yamlfile
from hermesctl.base.files import Data
from hermesctl.contract import chain
from hermesctl.contract.chain import Route
from hermesctl.hermes.agent import Agent
from hermesctl.services.models import broken, prices, probe


def entries(agent: Agent, config: Data) -> list[Data]:
    return [
        {
            "provider": slot.route.provider,
            "model": slot.route.model,
            "billing": prices.billing_of(agent, slot.route, config),
            "last_probe": typed.dump(probe.last_result(agent, slot)),
        }
        for slot in probe.slots(config)
    ]


def as_table(listed: list[Data]) -> str:
    def last(entry: Data) -> str:
        found = entry["last_probe"]
        return time.strftime(f"{found['status']}, %Y-%m-%d %H:%M", time.localtime(found["at"])) if found else "never"

    rows = [
        (f"fallback {at}" if at else "primary", each["model"], each["provider"], each["billing"], last(each))
        for at, each in enumerate(listed)
    ]
    return table.render(("SLOT", "MODEL", "PROVIDER", "BILLING", "LAST PROBE"), rows)


def warnings(agent: Agent, config: Data) -> list[str]:
    routes = chain.of(config)
    if not routes:
        return [f"{agent.config_file} names no model.\nChoose one with: switch-model set MODEL --provider PROVIDER"]
    found = []
    if len({(route.provider, route.endpoint.get("base_url")) for route in routes}) == 1:
        found.append(f"The whole chain rests on one billing path, {routes[0].provider}.\nAdd a fallback elsewhere.")
    if "metered" not in [prices.billing_of(agent, route, config) for route in routes]:
        found.append("The chain has no metered entry to answer when the subscriptions run out.")
    found += [
        f"{route} is known to be broken: {entry.reason}" for route in routes if (entry := broken.find(agent, route))
    ]
    declared = [Route.from_entry(entry) for entry in agent.declared.models()]
    if declared and declared != routes:
        found.append(f"The inventory declares {chain.describe(declared)}. `switch-model reset` returns to that.")
    managed_file = agent.managed_dir / "config.yaml"
    if pinned := tree.get(yamlfile.read(managed_file), ("model", "default"), None):
        found.append(f"{managed_file} pins the model to {pinned}, whatever this table says.")
    return found
