"""An inventory of 100 hosts against one of 10."""

import copy
import shutil

from bench.timing import side_by_side
from support import proxmox, tools
from support.declare import settings


def tenfold(scratch, runs):
    env, folders = proxmox.provider_environment(), [scratch / "large", scratch / "usual"]
    for folder, count in zip(folders, (100, 10), strict=True):
        hosts = {
            f"host{n}": copy.deepcopy(settings(chat={}, secrets={"OPENROUTER_API_KEY": "not-a-real-key"}))
            | {"lxc": {"node": "pve", "vmid": 200 + n, "ip": f"192.0.2.{n + 2}/24"}}
            for n in range(count)
        }
        tools.write_inventory(folder / "inventory/hosts.yaml", **hosts)
        shutil.copytree(tools.ROOT / "tofu", folder / "tofu", ignore=shutil.ignore_patterns(".t*"))
        tools.run("tofu", "-chdir=tofu", "init", cwd=folder, env=env)

    def pair(name, *command):
        large, usual = (lambda folder=folder: tools.run(*command, cwd=folder, env=env) for folder in folders)
        return side_by_side(name, large, usual, runs)

    return {
        "tenfold_validate": pair("tenfold validate", "hermes-host", "validate"),
        "tenfold_tofu_plan": pair("tenfold tofu plan", "tofu", "-chdir=tofu", "plan"),
    }
