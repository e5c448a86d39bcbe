""".env files, in the dialect of python-dotenv, which Hermes reads them with."""

import io
from collections.abc import Collection, Mapping
from pathlib import Path

from dotenv import dotenv_values
from dotenv.parser import parse_stream

from hermesctl.base import files

# Hermes silently strips non-ASCII characters from variables that end like this.
_ASCII_ONLY = ("_KEY", "_TOKEN", "_SECRET")


def read(path: Path) -> dict[str, str]:
    return parse(files.read_text(path))


def parse(text: str) -> dict[str, str]:
    values = dotenv_values(stream=io.StringIO(text))
    return {name: value for name, value in values.items() if value is not None}


def why_unfit(name: str, value: str) -> str | None:
    """Why Hermes would not get this value byte for byte, if so."""
    if value != value.strip():
        return "begins or ends with a space or line break. Remove it"
    if not value.isprintable():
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
