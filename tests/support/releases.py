"""The releases of Hermes that the tests run, each installed from a hashed lock.

0.19.0 is upstream's. The later ones are a third party's builds: for tests only, and never run with a network.
"""

import shlex
import shutil
import sys
from pathlib import Path

import pytest

from hermes_host.declaration import pins
from hermesctl.base import files
from support import tools

LOCKS = {version: tools.ROOT / f"tests/releases/hermes-{version}.txt" for version in pins.TESTED}
LOCKS[pins.PYPI_RELEASE] = pins.HERE / pins.PYPI_LOCK

_FORK_CLIENT = Path(__file__).with_name("fork_client.py")


def marks(version):
    return () if version == pins.PYPI_RELEASE else pytest.mark.later


def cached(name, inputs, fill):
    """A folder in the test environment that is made once for these inputs, however many test runs ask at once."""
    folder = Path(sys.prefix, f"{name}-{files.digest(inputs)[:12]}").resolve()
    with files.locked(Path(sys.prefix, f"{name}.lock"), wait=900):
        if not (folder / "complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            fill(folder)
            (folder / "complete").touch()
    return folder


def from_conda_forge(name, package):
    """The folder that has its programs."""
    if not shutil.which("micromamba"):
        pytest.skip(f"needs micromamba, to install {package} from conda-forge")

    def install(folder):
        tools.run("micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge", package)

    return cached(name, package, install) / "bin"


def quick_version(program, version):
    """A script in front of a program. Hermes asks npx and pip for their versions some hundred times in a test run."""
    return f'#!/bin/sh\n[ "$*" != --version ] || exec echo {shlex.quote(version.strip())}\nexec {program} "$@"\n'


def venv(version):
    def install(folder):
        tools.run("uv", "venv", "--python", sys.executable, folder)
        tools.run("uv", "pip", "sync", "--require-hashes", "--compile-bytecode", "--python", folder, LOCKS[version])
        for name in ("npx", "pip"):
            if program := shutil.which(name):
                files.write(folder / "bin" / name, quick_version(program, tools.run(program, "--version")), 0o755)
        [packages] = folder.glob("lib/*/site-packages")
        shutil.copy(_FORK_CLIENT, packages)
        (packages / "fork_client.pth").write_text("import fork_client; fork_client.hand_over()\n")

    return cached(f"hermes-{version}", [LOCKS[version].read_text(), _FORK_CLIENT.read_text()], install)


on_one_release = pytest.mark.parametrize("release", [pins.PYPI_RELEASE], scope="session")  # where they cannot differ
