"""Where the agent's code may run."""

from hermes_host.compile.draft import Draft
from hermesctl.base import tree
from hermesctl.contract.desired import Sandbox

_HERMES_OWN_IMAGE = "nikolaik/python-nodejs:python3.11-nodejs20"


def add(draft: Draft) -> Sandbox | None:
    declaration = draft.declaration
    if not declaration.code_on_host:
        draft.pin({"skills": {"inline_shell": False}}, "would run code on the host. Remove it.")
    if declaration.sandbox is None:
        if not declaration.code_on_host:
            draft.disabled_toolsets |= dict.fromkeys(("terminal", "file", "code_execution", "computer_use"), "")
        return None
    draft.pin({"terminal": {"backend": "docker"}}, "comes from hermes_sandbox. Remove it.")
    image = str(tree.get(declaration.config, ("terminal", "docker_image"), _HERMES_OWN_IMAGE))
    draft.set({"terminal": {"docker_image": image}})
    return Sandbox(image=image)
