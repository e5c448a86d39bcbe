"""The additions that may give the agent, or others, more than the inventory does. In doubt, one is marked."""

import json
import re
from collections.abc import Iterator

from hermes_host.commands.init import comparison, variables, vault
from hermesctl.base import references, tree
from hermesctl.base.files import Data
from hermesctl.contract import guest_exposure


def of(added: Data, secrets: list[str], declared: Data) -> Iterator[str]:
    for name in (*added.get("hermes_env", ()), *secrets):
        is_unknown = not (guest_exposure.is_judged(name) or vault.is_named_so(name))
        if name.upper().endswith(("_URL", "_PROXY")):
            yield f"the variable {name} says where requests go."
        elif is_unknown or guest_exposure.bears_on_access(name) or variables.may_restrict(name):
            yield f"the variable {name} can change what Hermes, or a program that it starts, will do."
    for key, value in tree.leaves(added.get("hermes_config", {})):
        if comparison.may_restrict(key) or re.search("command|url", json.dumps([key, value])):
            yield f"{tree.dotted(key)} bears on what the agent may do, run or send."
    for name, server in added.get("hermes_mcp_servers", {}).items():
        given = ", ".join(dict.fromkeys(references.variables(json.dumps(server)))) or "no variable"
        yield f"the MCP server {name} {'is remote' if 'url' in server else 'is a program'}, and is given {given}."
    known = {(each["provider"], each.get("base_url")) for each in declared["hermes_models"]}
    for each in added.get("hermes_models", ()):
        if (each["provider"], each.get("base_url")) not in known:
            yield f"{each['model']} on {each['provider']} sends the chats to a place that is not declared."
    for name, job in added.get("hermes_cron", {}).items():
        if "script" in job:
            yield f"the job {name} runs a script, which needs no approval."
        if "toolsets" in job:
            yield f"the job {name} has toolsets of its own."
