"""`${NAME}` in a setting, as Hermes reads it in its config. A .env file has python-dotenv's dialect: see `envfile`."""

import re

PATTERN = re.compile(r"\$\{([^}]+)\}")


def variables(text: str) -> list[str]:
    """Return the variables that a text refers to, as `${NAME}` or as `${env:NAME}`."""
    names = (name.removeprefix("env:") for name in PATTERN.findall(text))
    return [name for name in names if re.fullmatch(r"\w+", name)]
