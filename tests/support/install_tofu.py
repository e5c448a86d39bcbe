"""Put OpenTofu into the test environment: conda-forge's where there is micromamba, or else the pinned archive."""

import shutil
import subprocess
import sys
from pathlib import Path

from hermes_host import pins
from hermes_host.compile import toolchain
from hermesctl import files, layout
from hermesctl.steps import Run, archives

if __name__ == "__main__":
    place = Path(sys.prefix, "opentofu")
    if shutil.which("micromamba"):
        subprocess.run(["micromamba", "create", "-qy", "-p", place, "-c", "conda-forge", "opentofu=1.11.5"], check=True)
        program = place / "bin/tofu"
    else:
        layout.TOOLS = place
        wanted = {"tofu": toolchain.archive(pins.TOOLS["tofu"], True, None, "tofu")}
        program = archives.ensure(wanted, Run())["tofu"]
    files.link(Path(sys.prefix, "bin/tofu"), program)
