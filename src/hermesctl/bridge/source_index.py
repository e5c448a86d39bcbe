"""The definitions in Python files, by name. Each is parsed only when it is needed, as Hermes has 40 MB of source."""

import ast
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import PurePath

_DEFINITION = re.compile(r"\n(?:( {4})?(?:async )?def (\w+)\(|class (\w+)|( {4})?(_?[A-Z]\w*)(?::[^=\n]+)? = )")
_ENDS = {indent: re.compile(rf"\n {{0,{indent}}}[^\s#)\]}}]|\Z") for indent in (0, 4)}
_NAMESAKES = 4  # a name with more definitions says nothing of which one is meant


@dataclass(eq=False)
class Definition:
    """A function, a method or a constant."""

    name: str
    file: PurePath
    source: str  # of the whole file
    start: int
    indent: int
    is_function: bool

    def __hash__(self) -> int:
        return self.start  # not the address, so that each run walks in the same order

    @cached_property
    def family(self) -> str:
        """Return a name for the files over which Hermes may have spread one class, such as run.py and run_turn.py."""
        return str(self.file.parent / self.file.stem.partition("_")[0])

    @cached_property
    def text(self) -> str:
        return self.source[self.start : next(_ENDS[self.indent].finditer(self.source, self.start + 1)).start()]

    @cached_property
    def node(self) -> ast.stmt:
        for end in _ENDS[self.indent].finditer(self.source, self.start + 1):
            try:
                [found] = ast.parse(("if 1:" if self.indent else "") + self.source[self.start : end.start()]).body
            except (SyntaxError, ValueError):  # a string goes on at the margin
                if end.start() - self.start > 2 * len(self.text) + 5000:
                    break
            else:
                return found.body[0] if isinstance(found, ast.If) else found
        return ast.Pass()


class Index:
    def __init__(self, sources: dict[PurePath, str]) -> None:
        self.functions: list[Definition] = []
        self._named: dict[str, list[Definition]] = defaultdict(list)
        self._found: dict[tuple[str, PurePath], list[Definition]] = {}
        self._aliases: dict[str, dict[PurePath, str]] = defaultdict(dict)
        for file, text in sources.items():
            for match in re.finditer(r" as (_\w+)", text):
                self._aliases[match[1]][file] = text[max(0, match.start() - 80) : match.start()].split()[-1].lstrip("(")
            source, last_class = f"\n{text}", ""
            for match in _DEFINITION.finditer(source):
                last_class = match[3] or last_class
                if name := match[2] or match[5]:
                    each = Definition(
                        name, file, source, match.start(), len(match[1] or match[4] or ""), bool(match[2])
                    )
                    self._named[last_class if name == "__init__" else name].append(each)
                    if each.indent:
                        self._named[f"{last_class}.{name}"].append(each)
                    if each.is_function:
                        self.functions.append(each)

    def find(self, name: str, user: Definition) -> list[Definition]:
        """Return what a name may mean to its user: a definition in the same file, or in a module that it names."""
        if (name, user.file) not in self._found:
            every = self._named.get(name, [])
            if not (near := [each for each in every if each.file == user.file]):
                aliases = self._aliases.get(name, {})
                names = [aliases[user.file]] if user.file in aliases else [name] if every else aliases.values()
                every = [each for meant in dict.fromkeys(names) for each in self._named.get(meant, [])]
                near = [each for each in every if each.family == user.family]
                near += [each for each in every if each not in near and each.file.stem in _imports(user.source)]
            self._found[name, user.file] = found if len(found := near or every) <= _NAMESAKES else []
        return self._found[name, user.file]


@cache
def _imports(source: str) -> set[str]:
    return {name.rpartition(".")[2] for name in re.findall(r"from ([\w.]+) import", source)}
