"""The real provider, built with Go at the version that tofu/main.tf pins. `python -m support.provider` builds it."""

import platform
import re
import shutil
import tempfile

from hermesctl.base import files
from support import releases, tools

MODULE = "github.com/bpg/terraform-provider-proxmox"
PIN = re.search(r'"bpg/proxmox"\s+version += "([\d.]+)"', (tools.ROOT / "tofu/main.tf").read_text())[1]

_OLDEST_GO = (1, 26)  # as the provider's go.mod says


def environment():
    """The variables with which OpenTofu finds the provider, and asks no registry."""
    return {"TF_CLI_CONFIG_FILE": str(releases.cached("provider", [MODULE, PIN], _build) / "tofurc")}


def _build(folder):
    system = f"linux_{'arm64' if platform.machine() == 'aarch64' else 'amd64'}"
    program = folder / f"mirror/registry.opentofu.org/bpg/proxmox/{PIN}/{system}/terraform-provider-proxmox"
    go, env = _go(), {"CGO_ENABLED": 0, "GOWORK": "off"}
    with tempfile.TemporaryDirectory() as scratch:
        # `go install MODULE@VERSION` also asks for the list of all versions, which a module proxy may not serve.
        # Go checks each module against its checksum database.
        tools.run(go, "mod", "init", "tests", cwd=scratch, env=env)
        tools.run(go, "get", f"{MODULE}@v{PIN}", cwd=scratch, env=env)
        flags = ("-gcflags=all=-l -dwarf=false", f"-ldflags=-s -w -X main.version={PIN}")  # the first is for speed
        tools.run(go, "build", *flags, "-o", program, MODULE, cwd=scratch, env=env)
    mirror = f'filesystem_mirror {{ path = "{folder}/mirror" }}'
    files.write(folder / "tofurc", f"provider_installation {{\n  {mirror}\n}}\n", 0o644)


def _go():
    found = shutil.which("go") and re.search(r"go(\d+)\.(\d+)", tools.run("go", "version"))
    if found and tuple(map(int, found.groups())) >= _OLDEST_GO:
        return "go"
    return releases.from_conda_forge("go", "go-nocgo={}.{}".format(*_OLDEST_GO)) / "go"


if __name__ == "__main__":
    environment()
