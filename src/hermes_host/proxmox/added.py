"""What the owner has added to a container in Proxmox, and `ignore_changes` cannot express.

The provider writes all interfaces, all firewall options and all rules at once. So these are read from the cluster and
handed to the module, which declares them as they are.
"""

import re
from collections.abc import Iterator

from hermesctl.base.files import Data

_ADDRESSES = {"ip", "gw", "ip6", "gw6"}
_OF_AN_INTERFACE = {*_ADDRESSES, "name", "bridge", "firewall", "host-managed", "hwaddr", "mtu", "rate", "tag", "type"}
_OF_A_RULE = ("action", "comment", "dest", "dport", "iface", "log", "macro", "proto", "source", "sport")
_OPTIONS = ("policy_out", "ipfilter", "log_level_in", "log_level_out")


def interfaces(config: Data) -> dict[str, dict[str, str]]:
    """Return each interface's properties by its name in Proxmox, in the order of their numbers."""
    names = sorted((name for name in config if re.fullmatch(r"net\d+", name)), key=lambda name: int(name[3:]))
    return {name: _properties(config[name]) for name in names}


def for_the_module(config: Data, options: Data, rules: list[Data]) -> Data:
    """Return the container module's variable `added`."""
    startup = _properties(config.get("startup", ""))
    return {
        "interfaces": [each for name, each in interfaces(config).items() if name != "net0"],
        "delays": {name: startup[name] for name in ("up", "down") if name in startup},
        "options": {name: str(options[name]) for name in _OPTIONS if name in options},
        "outbound": [
            {name: str(rule[name]) for name in ("enable", *_OF_A_RULE) if name in rule}
            for rule in rules
            if rule["type"] == "out"
        ],
    }


def lost_in_a_rewrite(config: Data) -> Iterator[str]:
    """Yield what the provider would spoil if it wrote the interfaces again, as it does for any change to one."""
    found = interfaces(config)
    for place, (name, properties) in enumerate(found.items()):
        yield from (f"drop {key} from {name}" for key in sorted(properties.keys() - _OF_AN_INTERFACE))
        if name != f"net{place}":
            yield f"renumber {name}"
        if properties.keys() & _ADDRESSES and not all(each.keys() & _ADDRESSES for each in [*found.values()][1:place]):
            yield f"give the address of {name} to another interface"


def _properties(text: str) -> dict[str, str]:
    return {key: value for key, _, value in (each.partition("=") for each in text.split(",") if each)}
