"""The places that the inventory has the agent reach with its SSH key."""

from collections.abc import Collection

from hermes_host.inventory import sources
from hermes_host.inventory.host import Host
from hermes_host.inventory.sources import Sources
from hermesctl.contract.key_places import Place, is_by_ssh


def of(inventory: Sources, host: Host, keys: Collection[str] = ()) -> list[Place]:
    """List the places. Given the agent's public keys, old and new, it leaves out the grants of other agents."""
    desired = host.desired
    repos = {f"hermes_repos.{name}": each.repo for name, each in desired.brain.repos.items()}
    repos |= {f"hermes_plugins.{name}": each.repo for name, each in desired.config.plugins.items()}
    repos["hermes_source"] = desired.hermes.repo
    remotes = [Place("hermes_brain", desired.brain.repo, "write"), *(Place(*each, "read") for each in repos.items())]
    places = [each for each in remotes if is_by_ssh(each.address)]
    aliases = desired.access.hosts
    for name, each in aliases.items():
        places.append(Place(f"hermes_ssh.hosts.{name}", _destination(each.user, each.host, each.port), "login"))
    own = {key.split()[1] for key in keys}
    for name, node in sources.nodes(inventory).items():
        grant = node.value_if_known(("pve_grant",))
        if not isinstance(grant, dict) or grant.get("revoked") or grant.get("host") not in (None, host.name):
            continue
        is_ours = grant.get("host") or not own or own & set(str(grant.get("key")).split())
        if is_ours or len(sources.survey(inventory, with_problems=False).variables) == 1:
            address, port = (node.value_if_known((each,)) for each in ("ansible_host", "ansible_port"))
            if alias := aliases.get(name):  # the agent may have another way there than the workstation
                address, port = alias.host, alias.port
            user = grant.get("user", "hermes")
            places.append(Place(f"pve_grant on {name}", _destination(user, address or name, port or 22), "login"))
    return places


def _destination(user: str, host: str, port: int) -> str:
    return f"ssh://{user}@{f'[{host}]' if ':' in str(host) else host}{f':{port}' if port != 22 else ''}"
