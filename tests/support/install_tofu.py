"""Put OpenTofu into the test environment: conda-forge's where there is micromamba, or else the pinned archive."""

import shutil
import subprocess
import sys
from pathlib import Path

from hermes_host.compile import toolchain
from hermes_host.declaration import pins
from hermesctl.base import files
from hermesctl.base.run import Run
from hermesctl.contract import layout
from hermesctl.resources import archives

if __name__ == "__main__":
    place = Path(sys.prefix, "opentofu")
    if shutil.which("micromamba"):
        subprocess.run(["micromamba", "create", "-qy", "-p", place, "-c", "conda-forge", "opentofu=1.11.5"], check=True)
        program = place / "bin/tofu"
    else:
        layout.TOOLS = place
        program = archives.unpacked("tofu", toolchain.archive(pins.ARCHIVES["tofu"], True, None, "tofu"), Run())
    files.link(Path(sys.prefix, "bin/tofu"), program)
