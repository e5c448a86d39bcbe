"""The names that a release of Hermes reads, as `bridge.known_keys` finds them, and what we say of a config."""

from dataclasses import dataclass

from hermesctl.base import tree


@dataclass(frozen=True)
class Remark:
    id: str  # of the audit's finding
    key: tree.KeyPath  # or the name of a variable
    text: str  # it follows the key
    fails: bool = False  # the audit, so that `validate` refuses it
    entry: str = ""  # the one in the key's list that the text is about

    def __str__(self) -> str:
        return f"{tree.dotted(self.key)}{':' if self.entry else ''} {self.after_the_key}"

    @property
    def after_the_key(self) -> str:
        return f"{self.entry} {self.text}".lstrip()


@dataclass(frozen=True)
class KnownKeys:
    types: dict[str, str]  # by dotted key, the type of each default, sections included
    top: list[str]  # the keys that it reads at the top of a config
    words: list[str]  # every lower-case name in its source. A key that is none of them is never read
    nearby: dict[str, list[str]]  # by section, the names of settings that its source has near that section's
    variables: list[str]  # one that ends in _ begins names that are put together
    withheld: list[str]  # the variables that its terminal and cron scripts never get
    platforms: list[str]
    toolsets: list[str]
    tools: list[str]
    lacks: list[str]  # the features whose packages are not installed
    reads_lists_in_text: bool  # of toolsets
    filters_take_patterns: bool  # of MCP servers

    def reads(self, variable: str) -> bool:
        starts = tuple(name for name in self.variables if name.endswith("_") and name.count("_") > 1)
        return variable in self.variables or variable.startswith(starts)
