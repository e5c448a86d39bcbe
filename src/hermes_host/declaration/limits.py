"""Settings for what the agent may not do, and for the audit."""

from typing import Annotated, Literal

from pydantic import Field

from hermes_host.declaration.types import OneOrMore, Section, matching

_Destination = Annotated[
    str,
    matching(
        r"[\w.-]+(/\d\d?)?(:\d{1,5})?|[0-9a-f:]+(/\d{1,3})?",
        "must be a host, address or network, with an optional :PORT.",
    ),
]
_NamePattern = Annotated[str, matching(r"[\w*]+", "must be the name of a variable, with * for any part.")]


class Egress(Section):
    """Firewall rules for the agent's user."""

    private: Literal["open", "closed"] | None = None
    """Private and link-local ranges. The default is `closed` under `guests` or with `allow`. DNS, loopback and the
    addresses that the declaration names stay open."""
    allow: Annotated[list[_Destination], OneOrMore] = []
    """Further hosts, addresses or networks, each with an optional TCP `:PORT`."""


class Audit(Section):
    """The host's own audit, which tells the home channels when a failure appears or clears."""

    minutes: Annotated[int, Field(ge=1)] = 15
    """The time between two audits."""
    daily_probe: bool = False
    """Also probe the model chain once a day."""
    forbidden_secrets: Annotated[list[_NamePattern], OneOrMore] = []
    """Variables that this host must not hold, such as `WORDPRESS_*`."""
    soul_max_chars: Annotated[int, Field(ge=1)] | None = None
    """The most characters that SOUL.md, which is sent with every call, may have."""
    ports: Annotated[list[Annotated[int, Field(ge=1, le=65535)]], OneOrMore] = []
    """TCP ports on which the gateway's processes may listen, beside those of the declared platforms."""
