"""The names that the installed release reads: what it says itself, and the table of the nearest tested release.

Source is searched only for a name that the table lacks, and only the source that the table does not cover.
"""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import fields, replace
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path, PurePath

from hermesctl.base import tree
from hermesctl.base.files import Data
from hermesctl.bridge import api
from hermesctl.contract import features
from hermesctl.contract.lint import unread
from hermesctl.contract.lint.key_paths import ANY
from hermesctl.contract.lint.known_keys import TABLES, KnownKeys, of_releases

_PACKAGES = "acp_adapter agent cron gateway hermes_cli plugins providers tools pm tui_gateway"
_MODULES = ("cli.py", "hermes_*.py", "model_tools.py", "run_agent.py", "toolsets.py", "utils.py")
# Not a key of a dictionary that is being written, unless it maps to a variable.
_QUOTED = re.compile(r'"([A-Z][A-Z0-9]*_[A-Z0-9_]*)(?:\{|"(?!: (?!"[A-Z_]+"|\()))')

Sources = dict[PurePath, str]


def answer(request: Data) -> Data:
    """Return the fields of `KnownKeys`. With `for_guests` every variable is judged, and not only Hermes' own."""
    facts = asked()
    tables = [of_releases(path.stem) for path in sorted(TABLES.glob("*.json"))]
    table = min(tables, key=lambda each: len(each.types.keys() ^ facts["types"].keys()))
    facts["paths"] += table.paths
    known = replace(table, **facts)
    keys = [key for key in known.keys.unread(api.load_config()) if key not in unread.OURS]
    judged = [name for name in os.environ if name.startswith("HERMES_") or request.get("for_guests")]
    names = {*judged, *(key[0] for key in keys if str(key[0]).isupper())}.difference(known.variables)
    if keys or names:
        known = _with_the_plugins(known, keys, names)
        if table.types.keys() != known.types.keys():
            known = _with_the_source(known, keys, names)
    return {each.name: getattr(known, each.name) for each in fields(known)}


def asked() -> Data:
    """Return what Hermes can say at once."""
    platforms = {each.value for each in api.Platform} - {"local"}
    platforms |= {path.parent.name for path in api.root().glob("plugins/platforms/*/plugin.yaml")}
    return {
        "types": {tree.dotted(key): type(value).__name__ for key, value in _nodes(api.DEFAULT_CONFIG)},
        "paths": sorted({*api._known_top_level_keys(), *api._KNOWN_ROOT_KEYS}),
        "platforms": sorted(platforms),
        "toolsets": sorted({*api.TOOLSETS, *api._get_plugin_toolset_keys()}),
        "tools": sorted({tool for each in api.TOOLSETS.values() for tool in each["tools"]}),
        "lacks": [name for name, feature in features.FEATURES.items() if _lacks(feature)],
        "reads_lists_in_text": bool(api.parse_platform_toolsets_value),
        "filters_take_patterns": bool(api.matches_name_filter),
    }


def _with_the_plugins(known: KnownKeys, keys: list[tree.KeyPath], names: Collection[str]) -> KnownKeys:
    """Add the names that an installed plugin spells out, together with their section unless that is a platform's."""
    paths = [path for folder in Path(os.environ["HERMES_HOME"]).glob("plugins/*") for path in folder.rglob("*.py")]
    for each in entry_points(group="hermes_agent.plugins") if keys else ():
        paths += [Path(str(path.locate())) for path in (each.dist and each.dist.files) or () if path.suffix == ".py"]
    text = "\n".join(_read(filter(Path.is_file, paths)).values())

    def is_spelt(name: object) -> bool:
        return bool(re.search(rf"""["'.]{re.escape(str(name))}["'.]""", text))

    read = [key for key in keys if is_spelt(key[-1]) and (is_spelt(key[0]) or {*key[:-1]} & {*known.platforms})]
    return _with(known, read, variables_in([text]).intersection(names))


def _with_the_source(known: KnownKeys, keys: list[tree.KeyPath], names: Collection[str]) -> KnownKeys:
    """Add what a release with no table reads: a name that is new in its source, or an old one in a new place."""
    from hermesctl.bridge import data_flow

    every, read = sources(), []
    spelt = {key: {path: text for path, text in every.items() if f'"{key[-1]}"' in text} for key in keys}
    if moved := {str(key[-1]) for key in keys if spelt[key] and key[-1] in known.keys.names}:
        files = {path: text for key in keys if key[-1] in moved for path, text in spelt[key].items()}
        found = data_flow.paths(files, known.keys.names_in(()), known.platforms, about=moved)
        read = [path for path in found if path[-1] in moved and path[0] not in (ANY, data_flow.UNPLACED)]
    read += [key for key in keys if spelt[key] and key[-1] not in moved]
    return _with(known, read, variables_in(every.values()) if names else ())


def _with(known: KnownKeys, keys: Iterable[tree.KeyPath], variables: Iterable[str]) -> KnownKeys:
    paths = [".".join(ANY if isinstance(name, int) else str(name) for name in key) for key in keys]
    return replace(known, paths=[*known.paths, *paths], variables=sorted({*known.variables, *variables}))


def withheld(variables: dict[str, str]) -> list[str]:
    """Return the variables that Hermes takes out of the environment of its terminal and of cron scripts."""
    passed = api._sanitize_subprocess_env(variables)
    return sorted(name for name in variables if name not in passed)


def sources() -> Sources:
    root = api.root()
    paths = [path for name in _PACKAGES.split() for path in (root / name).rglob("*.py")]
    paths += [path for pattern in _MODULES for path in root.glob(pattern)]
    return {path.relative_to(root): text for path, text in _read(sorted(paths)).items()}


def variables_in(texts: Iterable[str]) -> set[str]:
    return {name for text in texts for name in _QUOTED.findall(text.replace("'", '"'))}


def _read(paths: Iterable[Path]) -> Sources:
    return {path: path.read_bytes().decode(errors="replace") for path in paths}


def _nodes(section: Data, path: tree.KeyPath = ()) -> Iterator[tuple[tree.KeyPath, object]]:
    for name, value in section.items():
        yield (*path, name), value
        if isinstance(value, dict):
            yield from _nodes(value, (*path, name))


def _lacks(feature: features.Feature) -> bool:
    if feature.module:
        return find_spec(feature.module) is None
    if table := api.LAZY_DEPS:
        return feature.lazy_name in table and not api.is_available(feature.lazy_name)
    return feature.extra in (api.ANCHORS or ()) and not api.available(feature.extra)
