"""How Hermes would start a job's script. It is stopped at the last step, as a script can do anything."""

import inspect
import os
import re
import shutil
import sys
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from string import Template
from typing import Any

from hermesctl.base.files import Data
from hermesctl.bridge import api
from hermesctl.bridge.rehearsal import sandbox
from hermesctl.contract import shebang

_awaited: list[str] = []  # the script that Hermes is about to start


@dataclass(frozen=True)
class Start:
    obstacle: str | None = None
    interpreter: list[str] = field(default_factory=list)  # with its arguments
    folder: str | None = None
    ignored: list[str] | None = None  # the interpreter that the job or its script names, if that is another


class _Started(BaseException):
    """Takes the program, its arguments, its folder and its variables past Hermes' handlers."""


def start_of(job: Data) -> Start:
    folder, interpreter = (str(job.get(key) or "") or None for key in ("workdir", "interpreter"))
    return _start(os.environ["HERMES_HOME"], str(job["script"]), folder, interpreter)


@cache  # two parts ask
def _start(home: str, name: str, workdir: str | None, own_interpreter: str | None) -> Start:
    path = Path(home, "scripts", Path(name).expanduser()).resolve()
    try:
        return Start(_run_up_to_the_start(name, path, {"workdir": workdir, "interpreter": own_interpreter}))
    except _Started as started:
        program, _, folder, variables = started.args
    try:
        with path.open(errors="replace") as stream:
            text = stream.read(1000)
    except OSError as error:
        return Start(f"{path} cannot be read ({error.strerror})")
    line = shebang.launched(text) or [program]
    words = shebang.command(line) or [program]
    own_path = re.search(r"""\bPATH=["']?([^\s"']+)""", " ".join(line))  # which `env` may be given
    search = Template(own_path[1]).safe_substitute(variables) if own_path else variables.get("PATH")
    if not (found := shutil.which(words[0], path=search)):
        return Start(f"its interpreter {words[0]} is not installed", words)
    asked = [str(Path(own_interpreter).expanduser())] if own_interpreter else shebang.command(shebang.named(text) or [])
    ignored = asked if asked and not _serves_as(Path(found), asked) else None
    return Start(None, [found, *words[1:]], str(folder), ignored)


def _run_up_to_the_start(name: str, path: Path, options: Data) -> str:
    """Raise _Started, or return why Hermes does not get that far."""
    run = api._run_job_script
    taken = {key: value for key, value in options.items() if key in inspect.signature(run).parameters}
    _guard_the_start()
    _awaited.append(str(path))
    try:
        return str(run(name, **taken)[1]).removeprefix("Blocked: ").partition(". ")[0].removesuffix(".")
    finally:
        _awaited.clear()


@cache  # a hook cannot be removed, and each slows every later step
def _guard_the_start() -> None:
    def stop(event: str, arguments: tuple[Any, ...]) -> None:
        if _awaited and event in ("subprocess.Popen", "os.system", "os.posix_spawn"):
            if event == "subprocess.Popen" and _awaited[0] in arguments[1]:
                raise _Started(*arguments)
            raise PermissionError(f"{sandbox.REFUSAL} starts no program here")

    sys.addaudithook(stop)


def _serves_as(program: Path, asked: list[str]) -> bool:
    """Return whether a script that asks for this interpreter has what it wants in that program."""
    wanted = Path(asked[0])
    if asked[1:]:
        return False
    if program.name == "bash":
        return wanted.name in ("bash", "sh")
    if not wanted.is_absolute():  # as after `env`: any will do
        return wanted.name in ("python", "python3") or wanted.name == program.resolve().name
    # The Python of each virtual environment is a link to the same file.
    return (wanted.parent.resolve(), wanted.resolve()) == (program.parent.resolve(), program.resolve())
