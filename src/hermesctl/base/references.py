"""`${NAME}` in a setting, as Hermes reads it in its config. A .env file has python-dotenv's dialect: see `envfile`."""

import re
from collections.abc import Mapping

PATTERN = re.compile(r"\$\{([^}]+)\}")


def filled(text: str, values: Mapping[str, str]) -> str:
    """Replace each reference to one of these variables, and leave the others as they are."""
    return PATTERN.sub(lambda found: values.get(found[1], found[0]), text)


def variables(text: str) -> list[str]:
    """Return the variables that a text refers to, as `${NAME}` or as `${env:NAME}`."""
    names = (name.removeprefix("env:") for name in PATTERN.findall(text))
    return [name for name in names if re.fullmatch(r"\w+", name)]
