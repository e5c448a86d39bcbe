""".env files, in the dialect of python-dotenv, which Hermes reads them with."""

import io
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from dotenv import dotenv_values
from dotenv.parser import parse_stream
from dotenv.variables import Variable, parse_variables

from hermesctl.base import files

# Hermes silently strips non-ASCII characters from variables that end like this.
_ASCII_ONLY = ("_KEY", "_TOKEN", "_SECRET")


def read(path: Path) -> dict[str, str]:
    return parse(files.read_text(path))


def parse(text: str) -> dict[str, str]:
    values = dotenv_values(stream=io.StringIO(text), interpolate="${" in text)  # it copies os.environ for each line
    return {name: value for name, value in values.items() if value is not None}


def parse_foreign(text: str, given: Mapping[str, str]) -> dict[str, str | None]:
    """Parse another machine's file, without this process's environment.

    A value is None if it refers to a variable that neither the lines above it nor `given` set.
    """
    values: dict[str, str | None] = {}
    for line in parse_stream(io.StringIO(text)):
        if line.key is None or line.value is None:
            continue
        known, parts = {**given, **values}, list(parse_variables(line.value))
        is_unknown = any(isinstance(part, Variable) and known.get(part.name, part.default) is None for part in parts)
        values[line.key] = None if is_unknown else "".join(part.resolve(known) for part in parts)
    return values


def why_unfit(name: str, value: str) -> str | None:
    """Return why Hermes would not get this value byte for byte, if so."""
    if value != value.strip(" \t\r\n"):
        return "begins or ends with a space or line break. Remove it"
    if re.search(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]", value):
        return "holds a line break or an invisible character. Paste it again, as one line"
    if value.endswith("\\"):
        return "ends in a backslash, which Hermes' .env reader cannot hold. Choose another value"
    if name.endswith(_ASCII_ONLY) and not value.isascii():
        return "holds a character outside ASCII, which Hermes would drop. Copy it again from its source"
    return None


def render(values: Mapping[str, str]) -> str:
    return "".join(f'{name}="{_escaped(value)}"\n' for name, value in values.items())


def without(text: str, names: Collection[str]) -> str:
    return "".join(line.original.string for line in parse_stream(io.StringIO(text)) if line.key not in names)


def _escaped(value: str) -> str:
    # There is no escape for `${`. An unnamed variable that defaults to `$` stands in for one.
    return value.replace("\\", "\\\\").replace('"', '\\"').replace("${", "${:-$}{")
