"""Have hermesctl carry out one task. The program comes along, so that --check works before it is installed."""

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
short_description: Carry a task of another module to the host
description: Private. The action plugin of this name calls it, for the other modules of this collection.
author: hermes-host
options:
  request:
    description: The task and any secrets, packed.
    type: str
    required: true
  program:
    description: hermesctl, packed.
    type: str
    required: true
"""


def main() -> None:
    module = AnsibleModule(
        argument_spec={name: {"type": "str", "required": True, "no_log": True} for name in ("request", "program")},
        supports_check_mode=True,
    )
    request, program = (zlib.decompress(base64.b64decode(module.params[name])) for name in ("request", "program"))
    with tempfile.NamedTemporaryFile(suffix=".pyz") as copy:
        copy.write(program)
        copy.flush()
        Path(copy.name).chmod(0o644)  # parts of it are imported as the agent's user
        sys.path.insert(0, copy.name)
        reply = import_module("hermesctl.commands.converge").main(json.loads(request), check=module.check_mode)
    module.exit_json(reply=reply)


if __name__ == "__main__":
    main()
