"""The gateway's platforms and its firewall rules."""

import re
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import ip_network
from urllib.parse import urlsplit

from hermes_host.compile.draft import Draft
from hermesctl.base import tree
from hermesctl.contract.broker import Binding
from hermesctl.contract.desired import Destination, Gateway, Watch
from hermesctl.contract.platforms import API

_PORTS = {"http": 80, "https": 443, "ssh": 22}
_WITH_ADDRESSES = (
    *("models", "chat", "mcp_servers", "config", "env", "brain", "repos", "opencode", "ssh", "plugins", "source"),
)


def add(draft: Draft, watch: Watch, with_keys: list[Binding]) -> Gateway:
    declaration = draft.declaration
    return Gateway(
        platforms=[*declaration.chat.platforms(), *([API] if declaration.api is not None else [])],
        egress=_egress(draft, with_keys),
        closes_private=declaration.egress.public == "open" or declaration.egress.closes_private(declaration.posture),
        closes_public=declaration.egress.public == "closed",
        watch=watch,
        dashboard=declaration.dashboard is not None,
        writable_paths=declaration.writable_paths,
        action_days=declaration.actions.days if declaration.actions else None,
    )


def _egress(draft: Draft, with_keys: list[Binding]) -> list[Destination] | None:
    """Return what stays open of the closed networks, or None if none is closed."""
    declaration = draft.declaration
    egress = declaration.egress
    if egress.public == "closed" and not declaration.broker:
        message = "needs the broker, which knows hosts by their names. Add: hermes_broker: {}"
        draft.refuse(("hermes_egress", "public"), message, for_lack_of="hermes_broker")
    elif egress.public == "open" and egress.private == "open" and egress.allow:
        draft.refuse(("hermes_egress", "allow"), "does nothing while private is open. Remove one of them.")
    elif egress.public == "open" and (wildcards := [each for each in egress.allow if each.startswith("*")]):
        message = f"{wildcards[0]} does nothing while public is open. Set public: closed, or name each host in the lab."
        draft.refuse(("hermes_egress", "allow"), message)
    if not egress.is_closed(declaration.posture):
        # `allow` closes the network only while it has an entry, so removing the last one would open everything.
        if "egress" in declaration.model_fields_set and egress.private is None:
            draft.refuse(("hermes_egress",), "would leave the network open. Set private to closed or open.")
        return None
    allowed = [*_named(draft), *((each.host, each.port) for each in with_keys)]
    for entry in egress.allow:
        host, _, port = entry.partition(":") if entry.count(":") == 1 else (entry, "", "")
        try:
            if re.fullmatch(r"[\d.]+|.*[:/].*", host):
                ip_network(host, strict=False)
        except ValueError:
            draft.refuse(("hermes_egress", "allow"), f"{host} is not an address. Correct it.")
        allowed.append((host, int(port) if port else None))
    return [Destination(host=host, port=port) for host, port in dict.fromkeys(allowed)]


def _named(draft: Draft) -> Iterator[tuple[str, int | None]]:
    """Yield the services that the declaration has the agent use. A URL in a prompt or a skill is not one."""
    declaration = draft.declaration
    yield from ((each.host, each.port) for each in declaration.ssh.hosts.values())
    settings = declaration.model_dump(include={*_WITH_ADDRESSES}, exclude_defaults=True)
    for key, text in tree.strings(settings):
        if key[-1] == "repo" and (short := re.fullmatch(r"(?:[\w.-]+@)?([\w.-]+):(?!//).+", text)):
            text = "" if short[1] in declaration.ssh.hosts else f"ssh://{short[1]}"
        with suppress(ValueError):
            url = urlsplit(text)
            if url.scheme in _PORTS and url.hostname and url.hostname not in declaration.ssh.hosts and " " not in text:
                yield url.hostname, url.port or _PORTS[url.scheme]
