"""Keys and variables that a release never reads, or that nobody has judged for a shared bot."""

from collections.abc import Collection, Iterator
from difflib import get_close_matches

from hermesctl.base import tree
from hermesctl.base.files import Data
from hermesctl.contract import access_variables, guest_exposure
from hermesctl.contract.desired import INSTALLER_SETTINGS
from hermesctl.contract.lint.known_keys import KnownKeys, Remark
from hermesctl.contract.platforms import API, PLATFORMS

# hermes-host sets these on every release, for those that read them.
OURS = {
    ("known_builtin_toolsets",),
    *(("known_builtin_toolsets", name) for name in (*PLATFORMS, API, "cron")),
    *(("platforms", name) for name in access_variables.SWITCHES),
    *(key[:length] for key, _ in tree.leaves(guest_exposure.SETTINGS | INSTALLER_SETTINGS) for length in (1, 2)),
}
NOT_READ = "is not read by this release."
_UNJUDGED = "may widen what a guest reaches: hermes-host has not judged it. Remove it, unless you have."


def keys(config: Data, known: KnownKeys) -> Iterator[Remark]:
    words = set(known.words)
    for name, value in config.items():
        if str(name).isupper():  # the gateway makes a variable of it
            yield from (Remark("config.unread", (name,), each.text) for each in variables([name], known))
        elif name not in (*known.types, *known.top) and (name,) not in OURS:
            yield _remark((name,), known, known.top)
        elif isinstance(value, dict):
            yield from _below((name,), value, known, words)


def _below(path: tree.KeyPath, section: Data, known: KnownKeys, words: set[str]) -> Iterator[Remark]:
    prefix = f"{tree.dotted(path)}."
    siblings = [name.removeprefix(prefix) for name in known.types if name.rpartition(".")[0] + "." == prefix]
    holds_platforms = path in (("platforms",), ("gateway", "platforms"))
    is_a_platform = path[-1] in known.platforms or (path[-1] == "extra" and path[-2] in known.platforms)
    if not (siblings or holds_platforms or is_a_platform or path in (("model",), ("plugins",))):
        return  # the keys are the user's own, such as the names of servers
    for name, value in section.items():
        key = (*path, name)
        is_read = name in siblings or (name in words and not _belongs_elsewhere(key, known))
        if not (key in OURS or (name in known.platforms if holds_platforms else is_read)):
            yield _remark(key, known, known.platforms if holds_platforms else siblings)
        elif isinstance(value, dict):
            yield from _below(key, value, known, words)


def _homes(key: tree.KeyPath, known: KnownKeys) -> list[str]:
    """Return the settings that have this key's name."""
    return sorted((name for name in known.types if f".{name}".endswith(f".{key[-1]}")), key=len)


def _belongs_elsewhere(key: tree.KeyPath, known: KnownKeys) -> bool:
    if f"{tree.dotted(key[:-1])}.{key[-2]}_{key[-1]}" in known.types:
        return True
    homes = _homes(key, known)
    is_distinct = (
        ("_" in key[-1] or known.types.get(key[-1]) == "dict")
        and homes
        and not any(name.startswith(f"{key[0]}.") for name in homes)
    )
    is_searched = key[0] in known.nearby and key[0] not in known.platforms
    return bool(is_distinct and is_searched and key[-1] not in known.nearby[key[0]])


def _remark(key: tree.KeyPath, known: KnownKeys, siblings: list[str]) -> Remark:
    name, homes = str(key[-1]), _homes(key, known)
    beside = get_close_matches(name, siblings, 1, 0.6)
    if not beside and not homes and name not in known.words:  # or the nearest word would be the name itself
        beside = get_close_matches(name, known.words, 1, 0.85)
    is_moved = homes and ("_" in name or not beside)
    beside = [f"{key[-2]}_{name}"] if key[1:] and f"{key[-2]}_{name}" in siblings else beside
    near = homes[0] if is_moved else tree.dotted((*key[:-1], beside[0])) if beside else None
    near = near or next(iter(get_close_matches(tree.dotted(key), known.types, 1, 0.75)), None)
    return Remark("config.unread", key, NOT_READ + _nearest(near))


def toolsets(config: Data, known: KnownKeys) -> Iterator[Remark]:
    lists, servers = tree.section(config, "platform_toolsets"), tree.section(config, "mcp_servers")
    names = [*known.toolsets, *servers, "no_mcp", "all", "*"]
    for platform, listed in lists.items():
        for name in map(str, listed if isinstance(listed, list) else ()):
            if name.removeprefix("mcp-") not in names and not name.startswith("hermes-"):
                near = _nearest(next(iter(get_close_matches(name, names, 1)), None))
                text = f"is no toolset of this release.{near}"
                yield Remark("config.unread", ("platform_toolsets", platform), text, entry=name)


def variables(names: Collection[str], known: KnownKeys) -> Iterator[Remark]:
    for name in names:
        if name.startswith("HERMES_") and name not in guest_exposure.VARIABLES and not known.reads(name):
            setting = _homes((name.removeprefix("HERMES_").lower(),), known)
            near = setting or get_close_matches(name, known.variables, 1, 0.6)
            yield Remark("config.unread", (name,), NOT_READ + _nearest(near[0] if near else None))


def _nearest(name: str | None) -> str:
    return f" The nearest that it reads is {name}." if name else ""


def unjudged(config: Data, names: Collection[str], known: KnownKeys) -> Iterator[Remark]:
    """Yield what nobody has judged for guests, of all that this release or the programs under it read."""
    switches = {name for each in access_variables.SWITCHES.values() for name in each}
    judged = guest_exposure.HARMLESS_SECTIONS | guest_exposure.REHEARSED_SECTIONS

    def is_in_doubt(name: str) -> bool:
        is_read = known.reads(name) or name.upper().endswith("_PROXY") or name.startswith(("PYTHON", "LD_"))
        return is_read and name not in switches and not guest_exposure.is_judged(name.upper())

    yield from (Remark("posture.unjudged", (name,), _UNJUDGED) for name in filter(is_in_doubt, names))
    for name, value in config.items():
        is_new = name in (*known.types, *known.top) and name not in judged
        if value and (is_new or (str(name).isupper() and is_in_doubt(name))):
            yield Remark("posture.unjudged", (name,), _UNJUDGED)
