"""A script's first line, which names its interpreter. Hermes ignores the line, and goes by the file's ending."""

import re
import shlex
from itertools import dropwhile
from pathlib import PurePath

_LAUNCHER = re.compile(r'exec (.+) "\$\{0%\.sh\}(\.\w+)"\n')


def named(script: str) -> list[str] | None:
    """Return the words of the script's `#!` line, if it has one."""
    line = script.lstrip().partition("\n")[0]
    # `env -S` splits the rest by rules of its own.
    return line[2:].strip().split(None, 1 if re.match(r"#!\s*\S*env\s+-S", line) else -1) if line[:2] == "#!" else None


def command(words: list[str]) -> list[str]:
    """Return the interpreter and its arguments, without an `env` and what that is told."""
    if not words or PurePath(words[0]).name != "env":
        return words
    rest = re.sub(r"^(-S|--split-string=?|-[uC] +\S+|-[iv]* |\s)*", "", " ".join(words[1:]))
    return list(dropwhile(lambda word: "=" in word, re.findall(r"""(?:"[^"]*"|'[^']*'|\S)+""", rest)))


def is_plain(words: list[str], program: str) -> bool:
    """Return whether the words ask for the system's program, and for nothing more."""
    return words in ([f"/bin/{program}"], [f"/usr/bin/{program}"], ["/usr/bin/env", program])


def launcher(words: list[str], ending: str) -> str:
    """Return a bash script that gives the interpreter the file of the same name with this ending."""
    return f'exec {shlex.join(words)} "${{0%.sh}}.{ending}"\n'


def file_behind(name: str, script: str) -> str:
    """Return the name of the file that does this script's work: its own, unless it is a `launcher`."""
    return name.removesuffix(".sh") + found[2] if (found := _LAUNCHER.fullmatch(script)) else name


def launched(script: str) -> list[str] | None:
    """Return the words that a `launcher` was made from, or None for another script."""
    return shlex.split(found[1]) if (found := _LAUNCHER.fullmatch(script)) else None
