"""Inside Hermes' interpreter, on a scratch home: print all that the release reads, for `support.known`."""

import gc
import json
import os
import re
import sys
from collections import defaultdict
from pathlib import Path

sys.path.append(sys.argv[1])

from hermesctl.base import tree
from hermesctl.bridge import api, data_flow, known_keys
from hermesctl.contract.lint.key_paths import ANY

_ENOUGH = 5  # keys that are read by name, for a section without defaults to count as known
_BLOCKS = [
    ".".join((*at, ANY, *inner))
    for at in ((), ("platforms",), ("gateway",), ("gateway", "platforms"))
    for inner in ((), ("extra",))
]


def into_extra(platforms):
    """Return the blocks from which the gateway's loader hands an adapter a key that it does not know."""
    config = {}
    for block in _BLOCKS:
        for name in platforms:
            config = tree.merged(config, tree.nested([*block.replace(ANY, name).split("."), f"from {block}"], 1))
    Path(os.environ["HERMES_HOME"], "config.yaml").write_text(json.dumps(config))
    loaded = {each.value: settings.extra for each, settings in api.load_gateway_config().platforms.items()}
    found = []
    for block in _BLOCKS:
        names = [name for name in platforms if f"from {block}" in loaded.get(name, ())]
        found += [block] if len(names) > len(platforms) / 2 else [block.replace(ANY, name) for name in names]
    return found


def beside_variables(sources, platforms):
    """Yield the keys that an adapter names with their variables, also to a getter that it builds or renames."""
    for path, text in sources.items():
        for platform in {*path.parts, path.stem} & {*platforms}:
            for name in re.findall(r'extra\w*\(\s*"([a-z_]+)", "[A-Z_]+"', text):
                yield ("platforms", platform, "extra", name)


def table_of(read, types, platforms):
    """Return the paths as `KeyPaths` takes them: a * ends one only in a section whose keys are the user's own."""
    defaults = {tuple(name.split(".")) for name in types}
    # At the top only a platform's name is unknown. The rest comes from helpers that take any section.
    of_platforms = {path[2:] for path in read if path[:2] == ("platforms", ANY)}
    read = {path for path in read if path[0] != ANY or {path[1:], ("extra", *path[1:])} & of_platforms}
    named, with_defaults = defaultdict(set), defaultdict(set)
    for path in read | defaults:
        named[path[:-1]] |= {path[-1]} - {ANY, "cli", "cron", *platforms}
    for path in defaults:
        with_defaults[path[:-1]].add(path[-1])

    def is_the_users(section):
        return types.get(".".join(section)) == "dict" and not with_defaults.get(section) and (*section, ANY) in read

    def is_open(section):
        """Return whether a section may have other keys than those found, as of a few the walk may have missed more."""
        rest = section[1:] if section[0] == "platforms" else section
        if rest and rest[0] in (ANY, *platforms) and rest[1:] in ((), ("extra",)):
            return False
        if section == ("plugins", "entries", ANY):
            return True
        if section[1:] == (ANY,) and not is_open(section[:1]) and named[section[:1]] - named[section]:
            return True  # an entry beside the built-in ones is a plugin's, or a backend's that is looked up by name
        if by_default := with_defaults.get(section):
            return (*section, ANY) in read and len(by_default & named[section]) < 2
        return len(named[section]) < _ENOUGH or is_the_users(section)

    def is_covered(path):
        """Return whether a wildcard stands for one of its names, as for a provider that the code happens to know."""
        others = ((*path[:at], ANY, *path[at + 1 :]) for at in range(1, len(path)) if path[at] != ANY)
        return any(other in read and (other[-1] != ANY or is_the_users(other[:-1])) for other in others)

    kept = {path for path in read - defaults if path[-1] != ANY and not is_covered(path)}
    sections = {path[:length] for path in kept | defaults for length in range(1, len(path))}
    kept |= {(*section, ANY) for section in sections if is_open(section)}
    return [".".join(path) for path in kept if path not in sections or path[-1] == ANY]


gc.disable()
found, sources = known_keys.asked(), known_keys.sources()
# The importer from other agents only writes a config, through a table whose paths the walk would mix up.
readers = {path: text for path, text in sources.items() if path.name != "agent_import.py"}
read = data_flow.paths(readers, [name for name in found["types"] if "." not in name], found["platforms"])
placed = {path for path in read if path[0] != data_flow.UNPLACED}
names = {name for path in placed for name in path} | {name for key in found["types"] for name in key.split(".")}
found["unplaced"] = sorted({path[-1] for path in read - placed} - names)
read = placed | set(beside_variables(sources, found["platforms"]))
endpoints = ("providers", "custom_providers")  # Hermes makes one list of the two
read |= {(name, *path[1:]) for path in read if path[0] in endpoints and path[1:2] == (ANY,) for name in endpoints}
found["into_extra"] = into_extra(found["platforms"])
found["paths"] = table_of(read | {(name,) for name in found["paths"]}, found["types"], found["platforms"])
found["variables"] = sorted(known_keys.variables_in(sources.values()))
# A made-up home would be created.
found["withheld"] = known_keys.withheld(
    dict.fromkeys(found["variables"], "x") | {"HERMES_HOME": os.environ["HERMES_HOME"]}
)
print(json.dumps(found), flush=True)
os._exit(0)
