"""The nftables rules that lead the agent's connections to a broker, so that no program has to know of a proxy."""

import grp
from contextlib import suppress
from ipaddress import ip_network

from hermesctl.broker import settings
from hermesctl.contract.desired import Broker
from hermesctl.hermes import agent
from hermesctl.services import egress
from hermesctl.services.nftables import Table

TRIAL_GROUP = "nogroup"  # only root can start a process of the agent's user with it, and so only the proofs get there

_RULES = """\
table {table} {{
chain agent {{
{rules}
}}
chain output {{
type nat hook output priority {priority}
meta skuid {uid} {group}jump agent
}}
}}
"""


def table_of(instance: str) -> Table:
    return Table("egress_broker" if instance == settings.LIVE else "trial", "hermes_broker")


def rules(instance: str, declared: Broker) -> str:
    """Return the ruleset. In the lab only an address with a key is led away, as the broker accepts any connection."""
    redirect, is_live = f"redirect to :{settings.port_of(instance)}", instance == settings.LIVE
    named = {(each.host, each.port) for each in declared.bindings}
    with_keys = sorted({line for each in named for line in egress.matching(*each)})
    direct = [*egress.LOOPBACK, *egress.PRIVATE]
    for each in declared.allow or ():
        with suppress(ValueError):  # a name is for the broker to judge
            direct += egress.matching(str(ip_network(each.host, strict=False)), each.port)
    ports = ", ".join(map(str, sorted({80, 443, *(each.port for each in declared.bindings)})))
    lines = [*(f"{each} {redirect}" for each in with_keys), *(f"{each} return" for each in direct)]
    return _RULES.format(
        table=table_of(instance).name,
        rules="\n".join([*lines, f"tcp dport {f'{{ {ports} }}' if declared.allow is None else '!= 53'} {redirect}"]),
        priority=-100 if is_live else -110,
        uid=agent.hosted().user.pw_uid,
        group="" if is_live else f"meta skgid {grp.getgrnam(TRIAL_GROUP).gr_gid} ",
    )


def load(instance: str) -> None:
    """Load the rules of a broker. Its unit does so before each start."""
    table_of(instance).load(rules(instance, settings.read(instance).declared))
