"""The secrets of an imported config: each becomes a reference, and a literal value goes into the vault."""

import re
from typing import Any

from hermesctl.base import redact

# What stands just before a secret inside a longer text: a URL, a command line or a header.
_LEAD_INS = (
    r"(?:^|[?&\s'\"])-{0,2}[\w-]*(?:api_?-?key|token|secret|password|[_-]key|[_-]pat|\bkey)(?:=|: ?)(?!Bearer )",
    r"\b(?:Bearer|Basic) (?=[\w.~+/=-]*\d)",
    r"(?<=://)[^/@\s:]+:(?=[^/@\s]+@)",
)
_INSIDE = re.compile(rf"({'|'.join(_LEAD_INS)})(?!\$)([^&@\s'\"]+)", re.IGNORECASE)
_IN_A_PATH = re.compile(r"(://[^/\s]+/(?:\S*?/)?)((?=[\w=-]*\d)(?=[\w=-]*[A-Za-z])[\w=-]{20,})")


class Secrets:
    def __init__(self) -> None:
        self.values: dict[str, str | None] = {}  # None: the user has to fill it in

    def need(self, name: str) -> str:
        self.values.setdefault(name, None)
        return name

    def keep(self, hint: str, value: str) -> str:
        """Gives the name that it is kept under."""
        name = re.sub(r"\W+", "_", hint, flags=re.ASCII).strip("_").upper()
        while self.values.get(name) not in (None, value):
            name += "_2"
        self.values[name] = value
        return name

    def replaced(self, data: Any, key: tuple[str, ...]) -> Any:
        if isinstance(data, dict):
            return {name: self.replaced(value, (*key, str(name))) for name, value in data.items()}
        if isinstance(data, list):  # in a command line, the word before says what a value is
            flags = [
                word.lstrip("-") if isinstance(word, str) and re.fullmatch(r"-[\w-]+", word) else "item"
                for word in data
            ]
            return [self.replaced(item, (*key, flag)) for item, flag in zip(data, ["item", *flags], strict=False)]
        if not isinstance(data, str):
            return data
        for name in re.findall(r"\$\{(\w+)\}", data):
            if name not in ("HOME", "USER", "PATH", "HERMES_HOME"):
                self.need(name)
        hint = "_".join(step for step in key if step not in ("mcp_servers", "env", "headers", "args", "item"))
        is_named_so = redact.is_secret_name(key[-1]) or ("env" in key and redact.may_be_secret(key[-1], data))
        if is_named_so and data and "${" not in data and not data.startswith(("/", "~/")):
            scheme, _, value = data.rpartition(" ") if re.match("(Bearer|Basic|token) ", data) else ("", "", data)
            return f"{scheme} ${{{self.keep(hint, value)}}}".lstrip()
        for pattern in (_INSIDE, _IN_A_PATH):
            data = pattern.sub(lambda found: f"{found[1]}${{{self.keep(f'{hint}_secret', found[2])}}}", data)
        return data
