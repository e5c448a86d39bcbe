"""Run one of hermesctl's steps. The program comes along, so that --check works before it is installed."""

import base64
import json
import sys
import tempfile
import zlib
from importlib import import_module
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

DOCUMENTATION = """
module: converge
short_description: Bring one part of a Hermes host to its declared state
description: Internal to the collection's roles. Its action plugin supplies the request and the program.
author: hermes-host
options:
  step:
    description: The part, named as in hermesctl.steps; or C(declaration), which only checks the settings.
    type: str
    required: true
  request:
    description: The desired state and any secrets, packed.
    type: str
  program:
    description: hermesctl, packed.
    type: str
"""


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "step": {"type": "str", "required": True},
            "request": {"type": "str", "no_log": True},
            "program": {"type": "str", "no_log": True},
        },
        supports_check_mode=True,
    )
    request, program = (zlib.decompress(base64.b64decode(module.params[name])) for name in ("request", "program"))
    with tempfile.NamedTemporaryFile(suffix=".pyz") as copy:
        copy.write(program)
        copy.flush()
        Path(copy.name).chmod(0o644)  # parts of it are imported as the agent's user
        sys.path.insert(0, copy.name)
        result = import_module("hermesctl.converge").main(json.loads(request), check=module.check_mode)
    if result.get("failed"):
        module.fail_json(**result)
    module.exit_json(**result)


if __name__ == "__main__":
    main()
