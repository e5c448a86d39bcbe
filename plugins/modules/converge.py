"""Have hermesctl carry out one task. The program comes along, so that --check works before it is installed."""

import base64
import hashlib
import json
import os
import sys
import tempfile
import zipfile
import zlib
from contextlib import suppress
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
    os.umask(0o022)  # parts of the program are imported as the agent's user
    sys.path.insert(0, str(_unpacked(program)))
    reply = import_module("hermesctl.commands.converge").main(json.loads(request), check=module.check_mode)
    module.exit_json(reply=reply)


def _unpacked(program: bytes) -> Path:
    """Kept until a reboot. Python keeps no bytecode for an archive, and would compile it for each round trip."""
    folder = Path("/run", f"hermesctl-{hashlib.sha256(program).hexdigest()[:16]}")
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            draft = Path(scratch, "draft")
            draft.mkdir()
            (draft / "archive").write_bytes(program)  # which the module `program` installs
            with zipfile.ZipFile(draft / "archive") as archive:
                archive.extractall(draft)
            with suppress(OSError):  # another run was quicker
                draft.rename(folder)
    return folder


if __name__ == "__main__":
    main()
