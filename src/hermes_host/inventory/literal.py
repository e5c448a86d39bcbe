"""OpenTofu reads `lxc:` straight from one file. Whatever Ansible would read differently is refused."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hermes_host.declaration.lxc import HOST_NAME
from hermes_host.declaration.model import Declaration
from hermes_host.declaration.problems import Problem
from hermes_host.inventory import tofu_yaml
from hermes_host.inventory.host import Host
from hermes_host.inventory.variables import GROUP, short
from hermesctl.base import tree
from hermesctl.base.errors import BadInput
from hermesctl.base.files import Data

_PLACES = ((GROUP,), ("all", "children", GROUP))


def file_of(hosts: list[Host]) -> Path | None:
    """Return the inventory file that OpenTofu reads."""
    return next(filter(None, (_own_file(host) for host in hosts if host.lxc)), None)


def problems(hosts: dict[str, Host]) -> Iterator[Problem]:
    # Also a host whose block is taken away again by `lxc:` with nothing after it.
    with_the_key = [host for host in hosts.values() if "lxc" in host.variables.names()]
    if not with_the_key:
        return
    read_from = with_the_key[0].variables.read_from
    in_yaml = (each for each in read_from if each.suffix in (".yaml", ".yml"))
    path = file_of(with_the_key) or next(in_yaml, read_from[0].with_name("hermes.yaml"))
    try:
        document = tofu_yaml.read(path)
    except BadInput as error:
        if any(host.lxc for host in with_the_key):
            yield Problem((), str(error))
        return
    groups = [tree.section(document, *place) for place in _PLACES]
    shared = {name: value for group in groups for name, value in tree.section(group, "vars").items()}
    for host in with_the_key:
        entries = [tofu_yaml.merged(tree.section(group, "hosts", host.name)) for group in groups]
        own = entries[0] | entries[1]
        if host.lxc:
            yield from _block(host, path, tofu_yaml.merged(own.get("lxc")), _count_blocks(document, host.name))
            if host.lxc.firewall and host.declaration:
                where = f"in {short(str(path))} at {GROUP}.hosts.{host.name} or {GROUP}.vars"
                yield from _ports(host, host.declaration, shared | own, where)
        elif own.get("lxc") is not None and not any(problem.key[:1] == ("lxc",) for problem in host.problems):
            message = f"is taken away here, but OpenTofu would go by the one in {short(str(path))}. Remove both."
            if host.declaration:
                yield Problem(("lxc",), message, place=host.variables.place(("lxc",)))


def _own_file(host: Host) -> Path | None:
    path = host.variables.file_of("lxc")
    return path if path and path in host.variables.read_from and path.suffix != ".ini" else None


def _block(host: Host, path: Path, block: Data, count: int) -> Iterator[Problem]:
    name, place, resolved = host.name, host.variables.place(("lxc",)), host.variables.value(("lxc",))
    if not re.fullmatch(HOST_NAME, name):
        yield Problem(("lxc",), f"{name} becomes a host name: use lower-case letters, digits and -.", place=place)
    if _own_file(host) != path or count > 1 or block.keys() != resolved.keys():
        message = (
            f"must stand in {short(str(path))} at {GROUP}.hosts.{name} and nowhere else, as OpenTofu reads it there. "
            f"{GROUP} is at the top level or right under all.children, and a `<<:` takes from no other merge."
        )
        yield Problem(("lxc",), message, place=place)
        return
    for key in (key for key in block if block[key] not in (resolved[key], getattr(host.lxc, key))):
        message = "would be read differently by OpenTofu. Write it out in the inventory file, and text in quotes."
        yield Problem(("lxc", key), message, place=host.variables.place(("lxc", key)))


def _count_blocks(document: Any, name: str) -> int:
    """Count a host's lxc blocks in the groups that OpenTofu reads: those at the top, and their children."""
    top = list(tree.section(document).values())
    children = [child for group in top for child in tree.section(group, "children").values()]
    return sum("lxc" in tree.section(group, "hosts", name) for group in (*top, *children))


def _ports(host: Host, declaration: Declaration, written: Data, where: str) -> Iterator[Problem]:
    """Check the settings that open a port, as the firewall opens only those that OpenTofu finds in the file."""
    listen = tree.get(written, ("hermes_api", "listen"), None)
    is_read_as_open = isinstance(listen, str) and re.fullmatch(r"(?!127\.)[\d.]+:\d+", listen)
    api = declaration.api.listen if declaration.api and declaration.api.is_for_the_network else None
    metrics = ("hermes_alerts", "metrics")
    for key, meant, read in (
        (("hermes_api", "listen"), api, listen if is_read_as_open else None),
        (metrics, declaration.alerts.metrics, tree.get(written, metrics, None) is True),
    ):
        place = host.variables.place(key)
        if meant != read:
            message = f"opens a port in lxc.firewall, so OpenTofu must read it too. Write it plainly {where}."
            yield Problem(key, message, place=place)
        elif meant and host.lxc and not host.lxc.ssh_from:
            message = "is open to nobody, as lxc.firewall lets in only lxc.ssh_from. List the addresses there."
            yield Problem(key, message, place=place)
