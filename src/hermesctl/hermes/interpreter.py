"""Finding the interpreter of a Hermes that someone else installed."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path

from hermesctl.base import process
from hermesctl.base.errors import Failure

_LAST_CALL = re.compile(r"runpy\.run_module\(\s*['\"]hermes_cli\.main['\"][^()]*\)\s*\Z")
_PROGRAM = re.compile(
    r"""(?<=")[/$][^"\n]*/(?:python[\d.]*|hermes)(?=")|[/$][^\s"']*/(?:python[\d.]*|hermes)\b(?![-/])"""
)


def python_command(launcher: Path, code: str, environment: Mapping[str, str]) -> list[str]:
    """Return a command that runs `code` where Hermes' modules can be imported."""
    if interpreter := _behind(launcher):
        return [str(interpreter), "-P", "-c", code]
    # A self-managed install has no fixed interpreter, but says how it starts itself.
    asked = process.attempt([launcher, "--print-runtime-command"], env=environment, timeout=60)
    try:
        *start, bootstrap = json.loads(asked.stdout)
    except (ValueError, TypeError):
        start, bootstrap = [], ""
    if not _LAST_CALL.search(bootstrap):
        raise Failure(f"{launcher}: its Python cannot be found.\nPut the bin folder of Hermes' venv first on PATH.")
    return [*start, _LAST_CALL.sub(lambda _: code, bootstrap)]


def _behind(launcher: Path, wrappers: int = 3) -> Path | None:
    """Return the Python that pip's entry point names, behind any shell wrappers."""
    with launcher.open("rb") as stream:
        text = stream.read(8192).decode(errors="replace")
    for found in _PROGRAM.findall(text):
        path = Path(os.path.expandvars(found))
        if path.is_file() and path.name != "hermes" and "hermes_cli" in text and "hermes_bootstrap" not in text:
            return path
        if path.is_file() and path.name == "hermes" and wrappers:
            return _behind(path, wrappers - 1)
    return None
