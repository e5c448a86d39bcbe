"""Where each skill loads from, by its name. Loading one reads all the others, so Hermes loads only those in doubt."""

import json
import os
from collections import Counter
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from hermesctl.base import tree
from hermesctl.base.files import Data
from hermesctl.bridge import api


class Skill(NamedTuple):
    name: str
    is_for_this_host: bool
    heading: Data
    description: str
    is_in_doubt: bool


def answer(request: Data) -> Data:
    home, found = Path(os.environ["HERMES_HOME"]), dict[str, Data]()
    if not (skills := index(home)):
        return {}
    settings, disabled = tree.section(api.load_config(), "skills"), api.get_disabled_skill_names
    off = {name: disabled(name) for name in tree.section(settings, "platform_disabled")}
    everywhere, bundles = disabled(), api.get_skill_bundles()
    for path, skill in skills.items():
        name = skill.name
        # The prompt goes by the home's config alone, and the loader by the policy too.
        is_refused = name in str(settings.get("disabled"))
        if name in everywhere:
            found[name] = {"is_disabled": True}
        elif skill.is_in_doubt or is_refused:
            found[name] = dict(load(home, name))
        elif skill.is_for_this_host:
            found[name] = {"folder": str(path.parent)}
        else:
            found[name] = {"problem": "Its heading says that it is not for this host", "is_for_another_host": True}
        if name in request.get("folders", ()) and found[name].get("folder") == str(path.parent):
            found[name] |= _out_of_reach(name, path.parent) | _hidden(skill.heading)
        if platforms := sorted(each for each, names in off.items() if name in names - everywhere):
            found[name]["disabled_on"] = platforms
        if bundles and (key := api.resolve_bundle_command_key(name)) and name not in bundles[key]["skills"]:
            found[name]["bundle"] = bundles[key]["path"]
    return found


def _out_of_reach(name: str, folder: Path) -> Data:
    """Try each file with the agent's rights, and have Hermes serve one of them."""
    paths = {str(path.relative_to(folder)): path for path in sorted(folder.rglob("[!.]*"))}
    needed = {within: os.R_OK | (os.X_OK if path.stat().st_mode & 0o100 else 0) for within, path in paths.items()}
    lost = [within for within, path in paths.items() if not os.access(path, needed[within])]
    served = max((within for within, path in paths.items() if path.is_file()), key=lambda within: within.count("/"))
    if not (lost or json.loads(api.skill_view(name, served, preprocess=False)).get("success")):
        lost = [served]
    return {"out_of_reach": lost} if lost else {}


def _hidden(heading: Data) -> Data:
    """Return a skill's conditions if they keep it out of the prompt on each platform."""
    conditions = {key: value for key, value in api.extract_skill_conditions(heading).items() if value}
    if not conditions:
        return {}
    config = api._load_gateway_config()
    disabled = tree.get(config, ("agent", "disabled_toolsets"), None)
    on = [platform.value for platform, settings in api.load_gateway_config().platforms.items() if settings.enabled]
    for platform in (*on, "cron") if on else ("cli", "cron"):
        toolsets = sorted(api._get_platform_tools(config, platform))
        offered = api.get_tool_definitions(toolsets, disabled, quiet_mode=True, skip_tool_search_assembly=True)
        tools = {each["function"]["name"] for each in offered}
        present = set(map(api.get_toolset_for_tool, tools))
        # A rehearsal starts no MCP server, so each is taken to have the tools that the skill asks of it.
        for server in tree.section(config, "mcp_servers").keys() & set(toolsets):
            prefix = f"mcp__{server.replace('-', '_')}__"
            tools |= {each for each in conditions.get("requires_tools", ()) if str(each).startswith(prefix)}
            present.add(f"mcp-{server}")
        given = (conditions, tools, present, platform)  # later releases are told the platform
        if api._skill_should_show(*given[: api._skill_should_show.__code__.co_argcount]):
            return {}
    return {"hidden_by": ", ".join(f"{key}: {json.dumps(value, default=str)}" for key, value in conditions.items())}


@cache
def index(home: Path) -> dict[Path, Skill]:
    """Return the skills that Hermes lists in the home that it is in."""
    of_a_project = api.get_project_skills_dirs() if api.get_project_skills_dirs else []
    folders = [folder for folder in (*of_a_project, *api.get_all_skills_dirs()) if folder.is_dir()]
    parsed = {path: each for folder in folders for path, each in _parsed(folder).items()}
    names = {path: str(heading.get("name") or path.parent.name) for path, (_, heading, _) in parsed.items()}
    claims = Counter(name for path in names for name in {names[path], path.parent.name})
    claims.update(path.stem for folder in folders for path in _markdown_in(folder))
    found = {}
    for path, (is_for_this_host, heading, description) in parsed.items():
        is_in_doubt = claims[name := names[path]] > 1 or not heading or not name.replace("-", "").isalnum()
        found[path] = Skill(name, is_for_this_host, heading, description, is_in_doubt)
    return found


@cache
def load(home: Path, name: str) -> Data:
    """Return the folder from which Hermes loads this skill, or its problem and the files that claim the name."""
    loaded = json.loads(api.skill_view(name, preprocess=False))
    if loaded.get("success"):
        of_one_file = loaded.get("_source_path") or str(home / "skills" / loaded.get("path", ""))
        return {"folder": loaded.get("skill_dir") or of_one_file}
    rivals = [path.removesuffix("/SKILL.md") for path in loaded.get("matches", ())]
    return {"problem": str(loaded.get("error")).partition(". ")[0].removesuffix("."), "rivals": rivals}


@cache
def _markdown_in(folder: Path) -> list[Path]:
    return list(folder.rglob("*.md"))


@cache
def _parsed(folder: Path) -> dict[Path, Any]:
    parse = api._parse_skill_file
    return {path: parse(path) for path in api.iter_skill_index_files(folder, "SKILL.md")}
