"""Have hermesctl carry out one task. The host gets a copy of its own, as --check installs nothing."""

import base64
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
  digest:
    description: That of the hermesctl to use. If the host lacks it, the result has no reply but C(lacks_the_program).
    type: str
    required: true
  program:
    description: That hermesctl, packed.
    type: str
"""


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "request": {"type": "str", "required": True, "no_log": True},
            "digest": {"type": "str", "required": True},
            "program": {"type": "str", "no_log": True},
        },
        supports_check_mode=True,
    )
    os.umask(0o022)  # parts of the program are imported as the agent's user
    # Kept until a reboot. Sending and compiling it for each round trip would take a third of their time.
    folder = Path("/run", f"hermesctl-{module.params['digest']}")
    if not folder.exists():
        if not module.params["program"]:
            module.exit_json(lacks_the_program=True)
        _unpack(_decoded(module.params["program"]), folder)
    sys.path.insert(0, str(folder))
    request = json.loads(_decoded(module.params["request"]))
    module.exit_json(reply=import_module("hermesctl.engine.apply").main(request, check=module.check_mode))


def _decoded(packed: str) -> bytes:
    return zlib.decompress(base64.b64decode(packed))


def _unpack(program: bytes, folder: Path) -> None:
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch, "draft")
        draft.mkdir()
        (draft / "archive").write_bytes(program)  # which the module `program` installs
        with zipfile.ZipFile(draft / "archive") as archive:
            archive.extractall(draft)
        with suppress(OSError):  # another run was quicker
            draft.rename(folder)


if __name__ == "__main__":
    main()
