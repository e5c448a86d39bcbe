"""The files from which an MCP server's code is loaded. The caller acts as the agent.

Only the program counts: its first file or module, and what that imports. The arguments after it are data.
"""

import hashlib
import os
import re
import shlex
import shutil
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from hermesctl.base import files, log, references, tree
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.contract import layout
from hermesctl.hermes.agent import Agent

_JAVASCRIPT = (".js", ".mjs", ".cjs", ".ts", ".mts", ".cts", ".jsx", ".tsx")
_OTHER_SOURCES = (".rb", ".php", ".pl", ".lua", ".go", ".rs")
_CODE = (".py", ".pyz", ".sh", ".jar", ".dll", *_JAVASCRIPT, *_OTHER_SOURCES)
_MANIFESTS = ("pyproject.toml", "package.json", "deno.json", "go.mod", "Cargo.toml")
_NOT_SOURCES = ("node_modules", "__pycache__", "venv", "target", "test", "tests")
_LAUNCHERS = re.compile(
    r"python[\d.]*|node(js)?|(ba|da|z)?sh|cd|env|exec|uvx?|pipx|poetry|np[mx]|pnpm|yarn|bunx?|deno|tsx|ts-node|(fast)?mcp"
    r"|go|cargo|ruby|perl|php|java|dotnet|run|start|&&"
)
_TAKE_A_PROJECT = ("cd", "--directory", "--project", "--from", "--spec", "--prefix", "--cwd", "--dir", "-C")
_TAKE_A_VALUE = ("--with", "--python", "--extra", "--group", "--import", "--require", "--env-file", "-X", "-W")
_PYTHON_IMPORT = re.compile(r"^[ \t]*(?:from[ \t]+(\w+)[\w. \t]+import\b|import[ \t]+([\w., \t]+))", re.MULTILINE)
_JAVASCRIPT_IMPORT = re.compile(r"""\b(?:from|import|require)[\s(]*["'](\.[^"'\n]*)""")
_OWN_FOLDER = re.compile(r'\$\(dirname "?\$\{?(?:0|BASH_SOURCE\S*?)\}?"?\)|\$\{0%/\*\}|\$\{?(?:\w*DIR|HERE|ROOT)\b\}?')
_MOST_FILES, _MOST_BYTES = 2000, 2**20


def of_each(agent: Agent, config: Data) -> dict[str, dict[str, str]]:
    """Return `digests` by the name of each server that is on, and has code of its own."""
    servers = tree.section(config, "mcp_servers").items()
    local = {name: each for name, each in servers if isinstance(each, dict) and each.get("command")}
    variables = agent.environment() | (agent.variables() if "${" in str(local) else {})  # a .env is slow to parse
    home = Path(variables.get("HOME", agent.user.pw_dir))
    folders = list(dict.fromkeys([home, home / str(tree.get(config, ("terminal", "cwd"), ""))]))
    found = {name: digests(each, variables, folders) for name, each in local.items() if each.get("enabled", True)}
    return {name: code for name, code in found.items() if code}


def digests(entry: Data, variables: Mapping[str, str], folders: list[Path]) -> dict[str, str]:
    """Return a digest of each file of a server. `folders` are those in which Hermes may start it without a `cwd`."""

    def filled(value: object) -> str:
        return references.filled(str(value).replace("${env:", "${"), variables)

    own = {name: filled(value) for name, value in tree.section(entry, "env").items()}
    code, arguments = _Code({**variables, **own}, folders), entry.get("args")
    if entry.get("cwd"):  # 0.19.0 does not read it
        code.folders = [*code.places(filled(entry["cwd"])), *folders]
    with log.ignoring(OSError, ValueError, Failure):  # the server will fare no better
        code.add_command([*map(filled, [entry["command"], *(arguments if isinstance(arguments, list) else ())])])
        code.follow_imports()
    return code.found


@dataclass
class _Code:
    variables: Mapping[str, str]
    folders: list[Path]  # where a relative path may begin
    python_path: list[Path] = field(default_factory=list)
    found: dict[str, str] = field(default_factory=dict)
    unread: list[Path] = field(default_factory=list)
    modules: set[str] = field(default_factory=set)

    def places(self, word: str) -> list[Path]:
        word = re.sub(r"^(~|\$HOME)(?=/|$)", lambda _: self.variables.get("HOME", "~"), word)
        return [folder / word for folder in self.folders if word and os.path.exists(folder / word)]  # noqa: PTH110

    def add_command(self, words: list[str]) -> None:
        """Go through the launchers and their options, up to the program."""
        self._extend_python_path(self.variables.get("PYTHONPATH", ""))
        words = [part for word in words for part in (word.split("=", 1) if word.startswith("--") else [word])]
        runs_a_project = is_named = False
        for at, (before, word) in enumerate(pairwise(["", *words])):
            is_a_command = not at or before in ("exec", "env", "&&")
            on_path = is_a_command and "/" not in word and shutil.which(word, path=self.variables.get("PATH"))
            path = Path(on_path) if on_path else next(iter(self.places(word)), None)
            if before in _TAKE_A_VALUE or word.startswith("-"):
                continue
            if is_named:  # by a program that may be a launcher which we do not know
                if path and path.suffix in _CODE and not runs_a_project:
                    return self._add([path])
            elif before in ("-c", "-lc", "-ec"):
                return self.add_command(shlex.split(word.replace(";", " && ")))
            elif before == "-m":
                self._extend_python_path(".:src")
                return self._add_module(word.partition(".")[0])
            elif before in _TAKE_A_PROJECT:
                if path:
                    self.folders, runs_a_project = [path, *self.folders], runs_a_project or before != "cd"
            elif _LAUNCHERS.fullmatch(Path(word).name):
                runs_a_project |= word in ("run", "start")
                self._add_environment(path)
            elif re.match(r"\w+=", word):
                self._extend_python_path(word.removeprefix("PYTHONPATH=") if word.startswith("PYTHONPATH=") else "")
            elif path and path.is_dir() and not before.startswith("--"):
                return self._add_project(path)
            elif path and path.is_file() and (path.suffix in _CODE or not before.startswith("--")):
                if not (is_a_command and _is_packaged(path)):
                    self._add_environment(path.resolve())
                    return self._add([path])
                is_named = True
            else:
                is_named = True
        if runs_a_project and any((self.folders[0] / name).exists() for name in _MANIFESTS):
            self._add_project(self.folders[0])
        return None

    def follow_imports(self) -> None:
        while self.unread:
            path = self.unread.pop(0)
            if (status := path.stat()).st_size > _MOST_BYTES or not os.access(path, os.R_OK, effective_ids=True):
                self.found[str(path)] = f"{status.st_size} {status.st_mtime_ns}"
                continue
            content = files.read_bytes(path)
            self.found[str(path)] = hashlib.sha256(content).hexdigest()
            with log.ignoring(OSError, ValueError):
                self._add_imports(path, content.decode(errors="replace"))

    def _add_imports(self, path: Path, text: str) -> None:
        first_line = text.partition("\n")[0] if text.startswith("#!") else ""
        if path.suffix == ".py" or "python" in first_line:
            if not (path.parent / "__init__.py").exists() or not self.modules:
                self._extend_python_path(str(path.parent))
            for package, listed in _PYTHON_IMPORT.findall(text):
                for name in [package] if package else re.findall(r"(?:^|,)\s*(\w+)", listed):
                    self._add_module(name)
        elif path.suffix in _JAVASCRIPT or "node" in first_line:
            for name in _JAVASCRIPT_IMPORT.findall(text):
                stems = (name.removesuffix(".js"), f"{name}/index")
                names = [name, *(stem + suffix for stem in stems for suffix in _JAVASCRIPT)]
                self._add(path.parent / each for each in names if each.endswith(_JAVASCRIPT))
        elif path.suffix in _OTHER_SOURCES:
            self._add(each for name in ("*", "lib/**/*") for each in path.parent.glob(name + path.suffix))
        elif path.suffix == ".sh" or first_line.endswith("sh"):
            for line in _OWN_FOLDER.sub(lambda _: str(path.parent), text.replace("\\\n", " ")).splitlines():
                words = line.replace('"', "").replace("'", "").split()
                if words and _LAUNCHERS.fullmatch(Path(words[0]).name):
                    self.add_command(words)

    def _add(self, paths: Iterable[Path]) -> None:
        for path in paths:
            if len(self.found) >= _MOST_FILES:
                return
            if path.is_file() and not _is_packaged(path) and str(path := path.resolve()) not in self.found:
                self.found[str(path)] = ""
                self.unread.append(path)

    def _add_module(self, name: str) -> None:
        """Add a Python module, or the whole of a package, which may load its parts by their names."""
        if name in self.modules:
            return
        self.modules.add(name)
        for root in self.python_path:
            is_a_package = any((root / name).glob("*.py"))
            if is_a_package or (root / f"{name}.py").is_file():
                self._add(_sources(root / name, (".py",)) if is_a_package else [root / f"{name}.py"])
                return

    def _add_project(self, folder: Path) -> None:
        self._add(folder / name for name in _MANIFESTS)
        self._add(_sources(folder, _CODE))

    def _add_environment(self, program: Path | None) -> None:
        """Add the releases in a program's virtual environment, and note where its editable packages are."""
        if not (program and ((prefix := program.parent.parent) / "pyvenv.cfg").exists()) or _is_packaged(prefix):
            return
        for site in sorted(prefix.glob("lib/python*/site-packages")):
            self.found[str(site)] = files.digest(sorted(each.name for each in site.glob("*.dist-info")))
            lines = [line for each in sorted(site.glob("*.pth")) for line in files.read_any_text(each).splitlines()]
            self._extend_python_path(":".join([*(each for each in lines if each.startswith("/")), str(prefix.parent)]))

    def _extend_python_path(self, listed: str) -> None:
        named = [path for each in listed.split(":") for path in self.places(each)]
        self.python_path = list(dict.fromkeys([*self.python_path, *named]))


def _is_packaged(path: Path) -> bool:
    """Return whether Debian or a converge has installed this. Other checks see to those."""
    real = path.resolve()
    return real.is_relative_to(layout.OPT) or (real.is_relative_to("/usr") and not real.is_relative_to("/usr/local"))


def _sources(folder: Path, suffixes: tuple[str, ...]) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in _NOT_SOURCES)
        yield from (Path(parent, name) for name in sorted(names) if name.endswith(suffixes))
