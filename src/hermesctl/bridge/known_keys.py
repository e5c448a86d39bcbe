"""The names that a release reads, from its defaults and its source. `scripts/lock` keeps this answer for `validate`."""

import os
import re
from collections.abc import Iterator
from importlib.util import find_spec

from hermesctl.base import tree
from hermesctl.base.files import Data
from hermesctl.bridge import api
from hermesctl.contract import features

_PACKAGES = ("agent", "cron", "gateway", "hermes_cli", "plugins", "providers", "tools", "pm", "tui_gateway")
_MODULES = ("cli.py", "hermes_*.py", "model_tools.py", "run_agent.py", "toolsets.py", "utils.py")
# Not a key of a dictionary that is being written, unless it maps to a variable.
_QUOTED = re.compile(r'"([A-Za-z][\w.]*)(?:\{|"(?!: (?!"[A-Z_]+"|\()))')
_AT_THE_TOP = re.compile(r'\b(?:_?cfg|config|CLI_CONFIG|(?:yaml|user|full)_c\w+|config\(\))(?:\.get\(|\[)"(\w+)"')
_NEARBY = 1500  # characters: about a function


def answer(request: Data) -> Data:
    """Return the names. With `keys`, the slow searches are made only where one of those needs them."""
    defaults, sources = api.DEFAULT_CONFIG, _sources()
    types = {tree.dotted(key): type(value).__name__ for key, value in _nodes(defaults)}
    quoted = {word for found in set().union(*map(_QUOTED.findall, sources)) for word in found.split(".")}
    variables = sorted(word for word in quoted if word.isupper() and "_" in word)
    settings = {name.rpartition(".")[2] for name in types}
    sections = [name for name in defaults if isinstance(defaults[name], dict)]
    platforms = {each.value for each in api.Platform} - {"local"}
    platforms |= {path.parent.name for path in api.root().glob("plugins/platforms/*/plugin.yaml")}
    toolsets = {*api.TOOLSETS, *api._get_plugin_toolset_keys()}
    top = {*api._known_top_level_keys(), *api._KNOWN_ROOT_KEYS, *platforms}
    if "keys" in request:
        steps = (key[:length] for key in request["keys"] for length in range(2, len(key) + 1))
        in_doubt = {key[0] for key in steps if tree.dotted(key) not in types and key[-1] in settings}
        sections = [name for name in sections if name in in_doubt]
    if "keys" not in request or any(key[0] not in top for key in request["keys"]):
        top |= {word for text in sources if "config" in text for word in _AT_THE_TOP.findall(text)}
    return {
        "types": types,
        "top": sorted(top),
        "words": sorted(word for word in quoted if word.islower()),
        "nearby": {name: sorted(settings & set(_words_near(name, sources))) for name in sections},
        "variables": variables,
        # A made-up home would be created.
        "withheld": withheld(dict.fromkeys(variables, "x") | {"HERMES_HOME": os.environ["HERMES_HOME"]}),
        "platforms": sorted(platforms),
        "toolsets": sorted(toolsets),
        "tools": sorted({tool for each in api.TOOLSETS.values() for tool in each["tools"]}),
        "lacks": [name for name, feature in features.FEATURES.items() if _lacks(feature)],
        "reads_lists_in_text": bool(api.parse_platform_toolsets_value),
        "filters_take_patterns": bool(api.matches_name_filter),
    }


def withheld(variables: dict[str, str]) -> list[str]:
    """Return the variables that Hermes takes out of the environment of its terminal and of cron scripts."""
    passed = api._sanitize_subprocess_env(variables)
    return sorted(name for name in variables if name not in passed)


def _sources() -> list[str]:
    paths = [path for name in _PACKAGES for path in (api.root() / name).rglob("*.py")]
    paths += [path for pattern in _MODULES for path in api.root().glob(pattern)]
    return [path.read_bytes().decode("latin-1").replace("'", '"') for path in paths]


def _nodes(section: Data, path: tree.KeyPath = ()) -> Iterator[tuple[tree.KeyPath, object]]:
    for name, value in section.items():
        yield (*path, name), value
        if isinstance(value, dict):
            yield from _nodes(value, (*path, name))


def _words_near(section: str, sources: list[str]) -> Iterator[str]:
    mention = re.compile(rf'{re.escape(section)}(?:"|_(?:cfg|conf|section|settings))')
    for text in sources:
        for found in mention.finditer(text):
            if re.search("cfg|conf|yaml", text[max(0, found.start() - 60) : found.end() + 20]):
                yield from _QUOTED.findall(text, found.start(), found.end() + _NEARBY)


def _lacks(feature: features.Feature) -> bool:
    if feature.module:
        return find_spec(feature.module) is None
    if table := api.LAZY_DEPS:
        return feature.lazy_name in table and not api.is_available(feature.lazy_name)
    return feature.extra in (api.ANCHORS or ()) and not api.available(feature.extra)
