"""What is wrong with a declaration, in words that name the key and the fix and never the value of a secret."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto

from hermesctl.base import tree

Key = tuple[str | int, ...]


class Kind(Enum):
    """For the problems that other code has to tell apart."""

    MISSING_SECRET = auto()
    LITERAL_SECRET = auto()  # a secret stands where a reference to it belongs
    UNKNOWN_SETTING = auto()
    MALFORMED_ENTRY = auto()  # its name may be a part of another entry's value
    IGNORED_BY_HERMES = auto()


@dataclass(frozen=True)
class Problem:
    key: Key
    message: str
    is_warning: bool = False
    place: str = ""  # FILE:LINE, added by whoever read the file
    kind: Kind | None = None
    for_lack_of: str = ""  # a setting whose absence may be the cause

    @property
    def first_sentence(self) -> str:
        return self.message.partition(". ")[0]

    def __str__(self) -> str:
        # The first sentence says what is wrong. The advice that follows gets a line of its own.
        start = self.in_one_line().removesuffix(self.message)
        return start + re.sub(r"(?<=\.) (?=[A-Z`])", "\n  ", self.message, count=1)

    def in_one_line(self) -> str:
        return ": ".join(part for part in (self.place, tree.dotted(self.key), self.message) if part)

    def as_json(self) -> dict[str, str]:
        severity = "warn" if self.is_warning else "fail"
        return {"severity": severity, "place": self.place, "key": tree.dotted(self.key), "message": self.message}


def errors(problems: Iterable[Problem]) -> list[Problem]:
    return [problem for problem in problems if not problem.is_warning]


def closest(word: object, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    return next(iter(difflib.get_close_matches(str(word).lower(), list(choices), 1, cutoff)), None)


def suggest(word: object, choices: Iterable[str]) -> str:
    choices = list(choices)
    match = closest(word, choices)
    return f"Did you mean {match}?" if match else f"Use one of: {', '.join(choices)}."
