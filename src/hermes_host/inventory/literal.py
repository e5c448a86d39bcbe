"""OpenTofu reads `lxc:` straight from the file. Whatever Ansible would read differently is refused."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from hermes_host.declaration.lxc import HOST_NAME
from hermes_host.declaration.problems import Problem
from hermes_host.inventory.host import Host
from hermes_host.inventory.variables import GROUP
from hermesctl.base import tree, yamlfile


class _AsWritten(yaml.CSafeLoader):
    """Tags are passed over, and a number that is not in plain digits stays text."""


def _number(loader: Any, node: yaml.Node) -> Any:
    return int(node.value) if re.fullmatch("0|[1-9][0-9]*", node.value) else node.value


_AsWritten.add_constructor("tag:yaml.org,2002:int", _number)
_AsWritten.add_multi_constructor("!", lambda _, __, node: node.value)


def problems(path: Path, hosts: dict[str, Host]) -> Iterator[Problem]:
    written = yaml.load(yamlfile.read_text(path), _AsWritten)
    for name, host in hosts.items():
        if host.lxc is None:
            continue
        place = host.variables.place(("lxc",))
        if not re.fullmatch(HOST_NAME, name):
            yield Problem(("lxc",), f"{name} becomes a host name: use lower-case letters, digits and -.", place=place)
        block, resolved = tree.get(written, (GROUP, "hosts", name, "lxc"), None), host.variables.value(("lxc",))
        if not isinstance(block, dict) or block.keys() != resolved.keys():
            yield Problem(
                ("lxc",), f"must stand in {path} at {GROUP}.hosts.{name}, where OpenTofu reads it.", place=place
            )
            continue
        for key in (key for key in block if block[key] != resolved[key]):
            message = "would be read differently by OpenTofu. Write it out plainly, in the inventory file itself."
            yield Problem(("lxc", key), message, place=host.variables.place(("lxc", key)))
