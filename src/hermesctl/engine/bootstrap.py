"""The first code to run on a host. The workstation sends this file's text to `python3 -c`, so it imports none of ours.

The converge runs from a copy of hermesctl in /run, as `--check` installs nothing.
"""

import base64
import gc
import io
import json
import os
import shutil
import sys
import tempfile
import zipfile
import zlib
from importlib import import_module
from pathlib import Path


def main() -> None:
    sent = json.load(sys.stdin)
    if shutil.disk_usage("/run").free < 16 * 2**20:  # systemd then refuses to reload its units, in a rollback too
        sys.exit("/run is full, so nothing was changed.\nMake room there.")
    os.umask(0o022)  # parts of the program are imported as the agent's user
    folder = Path("/run", f"hermesctl-{sent['digest']}")  # kept until a reboot, so that it is sent only once
    if not folder.exists() and "program" in sent:
        _unpack(zlib.decompress(base64.b64decode(sent["program"])), folder)
    sys.path.insert(0, str(folder))
    gc.set_threshold(100_000)  # imports and records make many objects, and next to no garbage
    reply = import_module("hermesctl.engine.entry").main(sent["request"]) if folder.exists() else None
    print(f"\n{json.dumps({'reply': reply})}")


def _unpack(program: bytes, folder: Path) -> None:
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch, zipfile.ZipFile(io.BytesIO(program)) as archive:
        archive.extractall(draft := Path(scratch, "draft"))
        (draft / "archive").write_bytes(program)  # which the resource `program` installs
        try:
            draft.rename(folder)
        except OSError:
            if not folder.exists():  # or another run was quicker
                raise


if __name__ == "__main__":
    main()
