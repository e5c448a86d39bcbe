"""The alerts that wait for one destination."""

from dataclasses import dataclass, field

LONGEST_TEXT = 1800  # Discord takes 2,000 characters
_MOST_LINES = 50


@dataclass
class Outbox:
    lines: list[str] = field(default_factory=list)  # each is one alert, or the rest of one
    tries: int = 0  # that have failed in a row
    tried_at: int = 0
    error: str = ""
    has_bad_url: bool = False  # a new one that Apprise cannot read
    # While a target of an Apprise URL fails, what each target still lacks. One that is not named here lacks `lines`.
    by_target: dict[str, list[str]] = field(default_factory=dict)

    def add(self, lines: list[str]) -> None:
        self.lines = [*self.lines, *lines][-_MOST_LINES:]
        self.by_target = {name: [*waiting, *lines][-_MOST_LINES:] for name, waiting in self.by_target.items()}


def first_piece(lines: list[str], room: int, *, has_one_alert: bool = False) -> tuple[str, list[str]]:
    """Return the oldest lines that fit into one message, and the others. A line that is too long is cut in two."""
    for count in range(1 if has_one_alert else len(lines), 0, -1):
        if len(text := "\n".join(lines[:count])) <= room:
            return text, lines[count:]
    cut = space if (space := lines[0].rfind(" ", room // 2, room)) > 0 else room
    return lines[0][:cut], [*filter(None, [lines[0][cut:].strip()]), *lines[1:]]
