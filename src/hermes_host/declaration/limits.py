"""Settings for what the agent may not do, for the action log and for the audit."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from hermes_host.declaration.types import OneOrMore, Section, matching, setting
from hermesctl.contract import postures


def _has_a_possible_port(destination: str) -> str:
    if (found := re.fullmatch(r"[^:]+:(\d+)", destination)) and not 0 < int(found[1]) < 65536:
        raise ValueError("has a port that is not from 1 to 65535.")
    return destination


_Destination = Annotated[
    str,
    matching(
        r"(\*\.(?=[\w.-]+(:|$)))?[\w.-]+(/\d\d?)?(:\d{1,5})?|[0-9a-f:]+(/\d{1,3})?",
        "must be a host, address or network, with an optional :PORT.",
    ),
    AfterValidator(_has_a_possible_port),
]
_NamePattern = Annotated[str, matching(r"[\w*]+", "must be the name of a variable, with * for any part.")]


class Egress(Section):
    """Firewall rules for the agent's user, and for its Docker containers."""

    private: Literal["open", "closed"] | None = setting(None, example="closed")
    """Private ranges, every address on the host's own links, and the /48 around each of its IPv6 addresses. The
    default is `closed` under `guests`, with `allow` or with a closed `public`. DNS, loopback and the addresses that the
    declaration names stay open."""
    public: Literal["open", "closed"] = setting("open", example="closed")
    """The internet. With `closed`, the agent reaches only [named hosts](broker.md#only-named-hosts). It needs
    `hermes_broker`."""
    allow: Annotated[list[_Destination], OneOrMore] = setting([], example=["192.0.2.30:8080"])
    """Further hosts, addresses or networks, each with an optional TCP `:PORT`. With a closed `public`, `*.NAME` stands
    for all hosts on the internet below that name."""

    def is_closed(self, posture: str) -> bool:
        """Return whether there are rules under this posture."""
        return self.closes_private(posture) or self.public == "closed"

    def closes_private(self, posture: str) -> bool:
        is_implied = postures.is_shared(posture) or bool(self.allow) or self.public == "closed"
        return self.private == "closed" if self.private else is_implied


class Actions(Section):
    """The [action log](actions.md), which has each tool call with who asked for it. `false` turns it off."""

    days: Annotated[int, Field(ge=1, le=3650)] = setting(90, example=30)
    """How long a line is kept. It is deleted within a day after that."""


class Audit(Section):
    """The host's own audit. A failure that appears or clears [raises an alert](alerts.md)."""

    minutes: Annotated[int, Field(ge=1)] = setting(15, example=5)
    """The time between two audits."""
    daily_probe: bool = False
    """Also probe the model chain once a day, and once an hour while an entry fails."""
    forbidden_secrets: Annotated[list[_NamePattern], OneOrMore] = setting([], example=["WORDPRESS_*"])
    """Variables that this host must not hold, such as `WORDPRESS_*`."""
    soul_max_chars: Annotated[int, Field(ge=1)] | None = setting(None, example=4000)
    """The most characters that SOUL.md, which is sent with every call, may have."""
    ports: Annotated[list[Annotated[int, Field(ge=1, le=65535)]], OneOrMore] = setting([], example=[8080])
    """TCP ports on which the gateway's processes may listen, beside those of the declared platforms."""
