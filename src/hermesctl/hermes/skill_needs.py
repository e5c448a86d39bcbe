"""What needs which skill, and what Hermes' curator has done with it. The caller acts as the agent.

Hermes knows only of the skills that a job lists. It takes one that a script runs for unused, and archives it.
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from hermesctl.base import files, log, tree
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.contract import shebang, stored_jobs
from hermesctl.hermes import soul

_COMMANDS = {"hooks": "the hook on", "quick_commands": "the quick command", "mcp_servers": "the MCP server"}
_LARGEST_SCRIPT = 1_000_000
# NUL stands for the skill's name. The parts of a path may be Python's strings.
_ANYWHERE = (
    r"""skill(s|_view|s?_dir)?[^\w.\0]{1,6}(name\W{1,4})?([\w.-]+["' ]*[/,]["' ]*){0,3}\0""",
    r"""\0[`'"*]* skill\b""",
    r"\0/(scripts/|references/|templates/|assets/|SKILL\.md)",
)
_IN_PROSE = "|".join((*_ANYWHERE, r"`/?\0`"))
_IN_CODE = "|".join((*_ANYWHERE, r"^/\0( |$)", r"\bhermes\b.* -s +\0"))


class User(NamedTuple):
    """Something that may name a skill."""

    title: str
    text: str
    is_prose: bool = False
    job: str | None = None

    def needs(self, skill: str) -> bool:
        """Return whether the text names the skill as one: by its path, or beside the word. `mail` alone is no skill."""
        if skill not in self.text:
            return False
        form = _IN_PROSE if self.is_prose else _IN_CODE
        for found in re.finditer(f"{re.escape(skill)}(?![\\w-])", self.text):
            before, after = self.text[max(found.start() - 120, 0) : found.start()], self.text[found.end() :][:20]
            is_a_word = not re.fullmatch(r"[\w-]", before[-1:])
            line = before.rpartition("\n")[2] + "\0" + after
            if is_a_word and ((self.is_prose and "-" in skill) or re.search(form, line, re.IGNORECASE)):
                return True
        return False


def of_job(home: Path, job: Data, unwritten: dict[str, str] | None = None) -> Iterator[User]:
    """Yield a job's scripts, and its prompt. `unwritten` has, by name, scripts that may not be in the home yet."""

    def read(script: str) -> str:
        return (unwritten or {}).get(script) or text_of(home / "scripts" / script)

    name = stored_jobs.name_of(job)
    named = (str(job[key]) for key in ("script", "monitor_script") if job.get(key))
    scripts = (read(shebang.file_behind(each, read(each))) for each in named)
    text = "\n".join([str(job.get("workdir") or ""), *scripts])
    yield User(f"the cron job {name}", _with_its_scripts(home, text), job=name)
    yield User(f"the cron job {name}", str(job.get("prompt") or ""), is_prose=True, job=name)


def of_the_home(home: Path, config: Data, jobs: Iterable[Data]) -> Iterator[User]:
    for job in jobs:
        yield from of_job(home, job)
    for section, title in _COMMANDS.items():
        for name, entry in tree.section(config, section).items():
            for _, text in tree.strings({name: entry}):
                yield User(f"{title} {name}", _with_its_scripts(home, text))
    for path in home.glob("hooks/*/handler.py"):
        yield User(f"the hook {path.parent.name}", text_of(path))
    yield User("SOUL.md", soul.declared() or text_of(home / "SOUL.md"), is_prose=True)


def of_skill(name: str, folder: Path) -> Iterator[User]:
    yield User(f"the skill {name}", text_of(folder / "SKILL.md"), is_prose=True)
    yield from (User(f"the skill {name}", text_of(path)) for path in folder.glob("scripts/*"))


def archived(home: Path) -> list[str]:
    return sorted(path.parent.name for path in home.glob("skills/.archive/*/SKILL.md"))


def records(home: Path) -> dict[str, Data]:
    """Return the curator's record of each skill."""
    return {name: each for name, each in files.read_json(home / "skills/.usage.json").items() if isinstance(each, dict)}


def text_of(path: Path) -> str:
    with log.ignoring(Failure, OSError, ValueError):  # another check names a file that cannot be read
        return files.read_any_text(path) if path.is_file() and path.stat().st_size < _LARGEST_SCRIPT else ""
    return ""


def _with_its_scripts(home: Path, command: str) -> str:
    """Return a command or a script, followed by the scripts in the home that it names."""
    paths = re.findall(r"(?<![\w./-])[\w./-]+\.(?:sh|bash|py|js)\b", command)
    named = {re.split(rf"(?:{re.escape(home.name)}|HERMES_HOME)/", each)[-1] for each in paths}
    places = (folder / name.lstrip("/") for name in sorted(named) for folder in (home, home / "scripts"))
    return "\n".join([command, *filter(None, map(text_of, places))])
