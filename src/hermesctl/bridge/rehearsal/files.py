"""Which files of its home Hermes has looked for in this rehearsal, and which extensions it has passed over."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from hermesctl.base import tree
from hermesctl.base.files import Data
from hermesctl.bridge import api
from hermesctl.bridge.rehearsal import sandbox
from hermesctl.bridge.rehearsal.effective import skills

_NOWHERE = Path("/nonexistent")
_LIKE_A_MANIFEST = re.compile(r"(skill|plugin|hook)s?(\.(md|markdown|txt|ya?ml|json|toml))+", re.IGNORECASE)
_EXTENSIONS = ("skills", "plugins", "hooks")
_CODE = (".py", ".sh", ".js")
_DEEPEST = 4


def answer(request: Data) -> Data:
    home, working = Path(os.environ["HERMES_HOME"]), Path(os.environ.get("TERMINAL_CWD") or Path.home())
    skills.index(home)
    api.discover_plugins()
    # In a folder that has none, Hermes tries each name that a file of instructions may have.
    api.build_context_files_prompt(cwd=str(_NOWHERE), skip_soul=True)
    instructions = [str(working / Path(name).relative_to(_NOWHERE)) for name in sandbox.looked_for(_NOWHERE)]
    # What lies deeper is Hermes' own business. The scheduler's store is read only by the gateway.
    near = [name for name in sandbox.looked_for(home) if name.rpartition("/")[0] in (str(home), f"{home}/memories")]
    within = (f"{home}/", f"{home.resolve()}/")
    with sandbox.without_inputs():
        opened = [name for name in list(sandbox.opened) if name.startswith(within) and os.access(name, os.F_OK)]
    read_in = {name.rpartition("/")[0].removesuffix("/__pycache__") for name in opened}
    return {
        "sought": [*near, str(home / "cron/jobs.json"), *instructions],
        "read_in": sorted(name for name in read_in if not name.startswith(f"{home}/skills/")),
        "unread": [path for kind in _EXTENSIONS for path in _unread(str(home / kind), kind, read_in)],
        "sections": sorted({*api.DEFAULT_CONFIG, "mcp_servers"} - {"honcho"}),  # that provider has a file of its own
        "no_skills_in": _no_skills_in(home),
    }


def _unread(folder: str, kind: str, read_in: set[str], depth: int = 0) -> Iterator[str]:
    """Yield what looks like an extension in the folders in which Hermes has opened nothing."""
    if (depth and folder in read_in) or depth > _DEEPEST or not os.access(folder, os.R_OK) or not Path(folder).is_dir():
        return
    with os.scandir(folder) as listing:
        entries = sorted((each for each in listing if not each.name.startswith((".", "__pycache__"))), key=str)
    if (kind, depth) == ("hooks", 1) and {"HOOK.yaml", "handler.py"} & {each.name for each in entries}:
        return  # the facet `hooks` says whether it loads
    files = [Path(each) for each in entries if each.is_file() and each.path not in sandbox.opened]
    found = [path for path in files if _LIKE_A_MANIFEST.fullmatch(path.name)]
    found = found or [path for path in files if (_has_a_heading(path) if kind == "skills" else path.suffix in _CODE)]
    yield from map(str, found[:1] if depth and kind != "skills" else found)
    for each in entries if not (depth and found) else ():
        if each.is_dir() and each.name != "dashboard" and not api.is_excluded_skill_path(Path(each, "SKILL.md")):
            yield from _unread(each.path, kind, read_in, depth + 1)


def _has_a_heading(path: Path) -> bool:
    if path.suffix != ".md" or not os.access(path, os.R_OK):
        return False
    return {"name", "description"} <= set(api.parse_frontmatter(path.read_text(errors="replace"))[0])


def _no_skills_in(home: Path) -> list[str]:
    """Return the entries of skills.external_dirs in which Hermes does not look."""
    named = tree.get(api.load_config(), ("skills", "external_dirs"), None) or []
    searched = {folder.resolve() for folder in api.get_all_skills_dirs()}
    entries = map(str, named if isinstance(named, list) else [named])
    return [each for each in entries if (home / Path(os.path.expandvars(each)).expanduser()).resolve() not in searched]
