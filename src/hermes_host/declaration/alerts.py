"""Settings for alerts and metrics."""

from typing import Annotated

from pydantic import Field

from hermes_host.declaration.types import OneOrMore, Section, Url, matching, setting

_AppriseUrl = Annotated[
    str, matching(r"(\w+://|\$\{\w+\})\S*", "must be an Apprise URL, such as ntfys://HOST/TOPIC, or ${NAME}.")
]


class Alerts(Section):
    """[Ways to hear of trouble](alerts.md) that do not depend on the bot. Write a secret as `${NAME}`."""

    heartbeat: Url | None = setting(None, example="${KUMA_PUSH_URL}")
    """A push URL of your monitor. The host fetches it each minute, while all is well."""
    notify: Annotated[list[_AppriseUrl], OneOrMore, Field(max_length=10)] = setting([], example=["${NTFY_URL}"])
    """Up to ten Apprise URLs. Each problem raises one alert there, and one more when it clears."""
    metrics: bool = False
    """Serve the agent's metrics to Prometheus, with Debian's node_exporter on port 9100."""
