"""The releases of Hermes that the tests run, each installed from a hashed lock.

0.19.0 is upstream's. The later ones are a third party's builds: for tests only, and never run with a network.
"""

import shutil
import sys
from pathlib import Path

import pytest

from hermes_host.declaration import pins
from hermesctl.base import files
from support import tools

LOCKS = {
    pins.PYPI_RELEASE: pins.HERE / pins.PYPI_LOCK,
    "0.21.5": tools.ROOT / "tests/releases/hermes-0.21.5.txt",
    "0.22.2": tools.ROOT / "tests/releases/hermes-0.22.2.txt",
}


def cached(name, inputs, fill):
    """A folder in the test environment that is made once for these inputs, however many test runs ask at once."""
    folder = Path(sys.prefix, f"{name}-{files.digest(inputs)[:12]}").resolve()
    with files.locked(Path(sys.prefix, f"{name}.lock"), wait=900):
        if not (folder / "complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            fill(folder)
            (folder / "complete").touch()
    return folder


def venv(version):
    def install(folder):
        tools.run("uv", "venv", "--python", sys.executable, folder)
        tools.run("uv", "pip", "sync", "--require-hashes", "--compile-bytecode", "--python", folder, LOCKS[version])
        if npx := shutil.which("npx"):  # later releases ask for its version some hundred times in a test run
            answer = f'[ "$*" != --version ] || exec echo {tools.run(npx, "--version").strip()}'
            files.write(folder / "bin/npx", f'#!/bin/sh\n{answer}\nexec {npx} "$@"\n', 0o755)

    return cached(f"hermes-{version}", LOCKS[version].read_text(), install)


on_one_release = pytest.mark.parametrize("release", [pins.PYPI_RELEASE], scope="session")  # where they cannot differ
