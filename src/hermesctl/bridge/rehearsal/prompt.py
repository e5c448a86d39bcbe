"""What the agent is told: the parts of the system prompt that come from files, each by Hermes' own loader."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hermesctl.base import tree
from hermesctl.base.files import Data
from hermesctl.bridge import api, models
from hermesctl.bridge.rehearsal.effective import skills
from hermesctl.bridge.serve import describe
from hermesctl.hermes.soul import declared as declared_soul

Trouble = tuple[str, Path, str]  # the id of a finding, the file, and words that follow the file's name

_LEAST_LIMIT = 20_000  # below it, the limit on a file does not depend on the model's window


def answer(request: Data) -> Data:
    home, config = Path(os.environ["HERMES_HOME"]), api.load_config()
    troubles = [*_context_files(home, config), *_memories(config), *_skills(home)]
    return {"troubles": [{"id": kind, "file": str(path), "what": what} for kind, path, what in troubles]}


def patterns_in(text: str, scope: str) -> str:
    """Return the patterns that Hermes' scanner finds, each with the first line that has it alone."""
    lines = [(number, api.scan_for_threats(line, scope=scope)) for number, line in enumerate(text.splitlines(), 1)]
    return ", ".join(
        name + next((f" in line {number}" for number, found in lines if name in found), "")
        for name in api.scan_for_threats(text, scope=scope)
    )


def _context_files(home: Path, config: Data) -> list[Trouble]:
    """Run Hermes' loaders, and return what their scanner leaves out and what they truncate."""
    scan, cut = api._scan_context_content, api._truncate_content
    soul, folder, found = home / "SOUL.md", Path(os.environ.get("TERMINAL_CWD") or Path.home()), list[Trouble]()

    def watched_scan(content: str, name: str, **options: Any) -> Any:
        text = content.removeprefix("\ufeff")
        if text not in (result := scan(content, name, **options)):
            kind, path = ("soul.blocked", soul) if name == soul.name else ("prompt.lost", folder / name)
            found.append((kind, path, f"is left out whole, for the pattern {patterns_in(text, 'context')}"))
        return result

    def watched_cut(content: str, name: str, *more: Any, **options: Any) -> Any:
        if len(content) > _LEAST_LIMIT:
            options["context_length"] = _window(config)
        if (result := cut(content, name, *more, **options)) != content:
            limit = api._get_context_file_max_chars(options.get("context_length"))
            what = f"loses its middle: it has {len(content)} characters, and context_file_max_chars is {limit}"
            found.append(("prompt.lost", soul if name == soul.name else folder / name, what))
        return result

    api.replace(_scan_context_content=watched_scan, _truncate_content=watched_cut)
    if not declared_soul() and api.load_soul_md() is None and soul.exists():
        try:
            soul.read_text(encoding="utf-8")
        except (OSError, ValueError, RuntimeError) as error:
            found.append(("soul.blocked", soul, f"is left out, as it cannot be read ({describe(error)})"))
    api.build_context_files_prompt(cwd=str(folder), skip_soul=True)
    return found


def _window(config: Data) -> int:
    """Return the primary's context window, as far as Hermes knows it without asking the provider."""
    model = models.primary(config)
    look_up = api.get_model_context_length
    where = {key: model.get(key) or "" for key in ("base_url", "provider")}
    return int(look_up(model["model"] or "", config_context_length=model.get("context_length"), **where))


def _memories(config: Data) -> Iterator[Trouble]:
    switches = {"memory": "memory_enabled", "user": "user_profile_enabled"}
    on = [name for name, key in switches.items() if tree.get(config, ("memory", key), True)]
    paths, texts = {name: api.MemoryStore._path_for(name) for name in on}, {}
    for name, path in paths.items():
        try:
            texts[name] = path.read_text(encoding="utf-8") if path.exists() else ""
        except (OSError, ValueError, RuntimeError) as error:
            yield "prompt.lost", path, f"cannot be read ({describe(error)})"
            return
    loaded = api.load_on_disk_store()
    for name, path in paths.items():
        told = loaded.format_for_system_prompt(name) or ""
        if lost := [entry for entry in loaded._entries_for(name) if entry not in told]:
            what = f"loses {len(lost)} of its entries, for the pattern {patterns_in(texts[name], 'strict')}"
            yield "prompt.lost", path, what
        # Later releases are handed the text.
        given = (name, texts[name])[: loaded._detect_external_drift.__code__.co_argcount - 1]
        if (size := loaded._char_count(name)) > (limit := loaded._char_limit(name)):
            what = f"takes no new entry: it has {size} characters, and {name}_char_limit is {limit}"
            yield "memory.stuck", path, what
        elif loaded._detect_external_drift(*given):
            yield "memory.stuck", path, "can no longer be edited: its entries are not parted by a line with § alone"


def _skills(home: Path) -> Iterator[Trouble]:
    index, disabled = skills.index(home), set(api.get_disabled_skill_names())
    shows, conditions, too_long = api._skill_should_show, api.extract_skill_conditions, api.MAX_SKILL_CONTENT_CHARS
    for path, (name, is_for_this_host, heading, description, is_in_doubt) in index.items():
        if {name, path.parent.name} & disabled:
            continue
        if not is_for_this_host:
            systems = str(heading.get("platforms") or "").lower()
            if systems and not any(each in systems for pair in api.PLATFORM_MAP.items() for each in pair):
                yield "skill.hidden", path, f"is never listed: its platforms must be of {', '.join(api.PLATFORM_MAP)}"
            continue
        try:
            shows(conditions(heading), set(), set())
            if unknown := _unknown_toolsets(conditions(heading)["requires_toolsets"]):
                yield "skill.hidden", path, f"is never listed: it requires {unknown[0]}, which is no toolset"
        except Exception as error:
            yield "prompt.broken", path, f"breaks every turn, by a condition in its heading ({describe(error)})"
        if is_in_doubt and (reason := why_not_loaded(name)):
            yield "skill.unloadable", path, f"does not load: {reason}"
            continue
        text = path.read_text(errors="replace")
        if not description and "\ndescription:" in text[:1000]:
            yield "skill.unloadable", path, "is listed without its description, as Hermes cannot read its heading"
        elif len(text) > too_long and path.is_relative_to(home):
            yield "skill.frozen", path, f"can no longer be edited: it has more than {too_long} characters"
        elif path.is_relative_to(home) and not os.access(path.parent, os.W_OK):
            yield "skill.frozen", path, "can no longer be edited: its folder is read-only"


def _unknown_toolsets(names: Any) -> list[str]:
    if not (unknown := [str(name) for name in names if not api.validate_toolset(str(name))]):
        return []
    api.discover_plugins()
    servers = api.load_config().get("mcp_servers") or ()
    return [name for name in unknown if not (api.validate_toolset(name) or name.removeprefix("mcp-") in servers)]


def why_not_loaded(name: str) -> str | None:
    return skills.load(Path(os.environ["HERMES_HOME"]), name).get("problem")
