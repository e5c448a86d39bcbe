"""hermes-host beside the newest ansible-core, which needs a newer Python than the oldest that we support."""

import shutil

from support import releases, tools

LOCK = tools.ROOT / "requirements/newest-ansible.txt"


def programs():
    def install(folder):
        python = "3.13"  # uv finds or fetches it
        if shutil.which("micromamba"):
            tools.run("micromamba", "create", "-qy", "-p", folder / "python", "-c", "conda-forge", f"python={python}")
            python = folder / "python/bin/python"
        tools.run("uv", "venv", "--python", python, folder / "venv")
        into = ("--python", folder / "venv")
        tools.run("uv", "pip", "sync", "--require-hashes", "--compile-bytecode", *into, LOCK)
        tools.run("uv", "pip", "install", "--no-deps", "--no-build-isolation", *into, "--editable", tools.ROOT)

    return releases.cached("newest-ansible", LOCK.read_text(), install) / "venv/bin"
