"""Where the agent's code may run."""

import json
import re

from hermes_host.compile.draft import Draft
from hermesctl.contract.desired import Sandbox

_HERMES_OWN_IMAGE = "nikolaik/python-nodejs:python3.11-nodejs20"
# Another network than Docker's own bridge, and the ways in which a container could get one.
_PAST_THE_RULES = re.compile(
    r"(?<!\S)--net(work)?[= ](?!(none|bridge|default)(\s|$))\S+"
    r"|(?<!\S)--(privileged(?!=false)|use-api-socket)|docker\.sock"
    r"|((?<!\S)(-v|--volume)[= ]|\b(src|source)=)/(var|run|var/run)?/?(?![^:,\s])"  # a folder that has the socket
)


def add(draft: Draft) -> Sandbox | None:
    declaration = draft.declaration
    if not declaration.code_on_host:
        draft.pin({"skills": {"inline_shell": False}}, "would run code on the host. Remove it.")
    if declaration.sandbox is None:
        if not declaration.code_on_host:
            draft.disabled_toolsets |= dict.fromkeys(("terminal", "file", "code_execution", "computer_use"), "")
        return None
    draft.pin({"terminal": {"backend": "docker"}}, "comes from hermes_sandbox. Remove it.")
    image = str(draft.configured("terminal", "docker_image", default=_HERMES_OWN_IMAGE))
    draft.set({"terminal": {"docker_image": image}})
    if declaration.egress.is_closed(declaration.posture):
        _keep_on_the_bridge(draft)
    return Sandbox(image=image)


def _keep_on_the_bridge(draft: Draft) -> None:
    """Refuse what takes a container past the egress rules, and pin the rest, so that no stale setting does."""
    for name in ("docker_extra_args", "docker_volumes"):
        variable, key = f"TERMINAL_{name.upper()}", ("terminal", name)
        value = draft.configured(*key) or []
        option = "-v " if name == "docker_volumes" else ""
        words = [f"{option}{each}" for each in (value if isinstance(value, list) else [value])]
        if found := _PAST_THE_RULES.search(" ".join(words)):
            advice = "Remove that, or set hermes_egress: {private: open}."
            message = f"has {found[0]}, which would get past hermes_egress. {advice}"
            draft.refuse(("hermes_config", *key), message, for_lack_of="hermes_egress")
        draft.pin({"terminal": {name: value}}, "must be a list.")
        advice = f"could get past hermes_egress. Set terminal.{name} in hermes_config instead."
        draft.pin_variables({variable: value if isinstance(value, str) else json.dumps(value, default=str)}, advice)
