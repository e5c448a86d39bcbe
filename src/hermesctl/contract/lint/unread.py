"""Keys and variables that a release never reads, or that nobody has judged for a shared bot."""

from collections.abc import Collection, Iterator
from difflib import get_close_matches

from hermesctl.base import tree
from hermesctl.base.files import Data
from hermesctl.contract import access_variables, guest_exposure
from hermesctl.contract.desired import INSTALLER_SETTINGS
from hermesctl.contract.lint.key_paths import ANY
from hermesctl.contract.lint.known_keys import KnownKeys, Remark
from hermesctl.contract.platforms import API, PLATFORMS

# hermes-host sets these on every release, for those that read them.
OURS = {
    ("known_builtin_toolsets",),
    *(("known_builtin_toolsets", name) for name in (*PLATFORMS, API, "cron")),
    *(("platforms", name) for name in access_variables.SWITCHES),
    *(key[:length] for key, _ in tree.leaves(guest_exposure.SETTINGS | INSTALLER_SETTINGS) for length in (1, 2)),
}
_SETTINGS = {"timezone": "hermes_timezone"}  # which sets the host's clock too
NOT_READ = "is not read by this release."
_UNJUDGED = "may widen what a guest reaches: hermes-host has not judged it. Remove it, unless you have."


def keys(config: Data, known: KnownKeys, *, is_declared: bool = False) -> Iterator[Remark]:
    """Yield each key that is not read where it stands. Under a declaration, its place may be a setting of ours."""
    for key in known.keys.unread(config):
        if not key[1:] and str(key[0]).isupper():  # the gateway makes a variable of it
            yield from variables([key[0]], known)
        elif key not in OURS:
            places = [_SETTINGS.get(each, each) if is_declared else each for each in _right_places(key, config, known)]
            advice = _nearest(" or ".join(places))
            if places and places[0] in _SETTINGS:
                advice += f" In an inventory, that is {_SETTINGS[places[0]]}."
            if key[-1] in known.variables:
                advice = f" It is a variable: put it in {'hermes_env or hermes_secrets' if is_declared else '.env'}."
            yield Remark("config.unread", key, NOT_READ + advice)


def _right_places(key: tree.KeyPath, config: Data, known: KnownKeys) -> list[str]:
    """Return where the key was most likely meant to be."""
    section, name = key[:-1], str(key[-1])
    siblings = known.keys.names_in(section)
    if section in (("platforms",), ("gateway", "platforms")):
        siblings = set(known.platforms)
    if section and f"{section[-1]}_{name}" in siblings:
        return [tree.dotted((*section, f"{section[-1]}_{name}"))]
    if name.replace(".", "_") != name and name in known.types:
        return [f"{name}, with a level of YAML for each dot"]
    if (
        isinstance(below := tree.get(config, key), dict)
        and below
        and below.keys() <= siblings
        and name not in known.types
    ):
        return [tree.dotted((*section, next(iter(below))))]  # a level too many
    if places := _same_name(key, known):
        return places
    if beside := get_close_matches(name, siblings, 1, 0.6):
        return [tree.dotted((*section, beside[0]))]
    return get_close_matches(tree.dotted(key), known.types, 1, 0.75)


def _same_name(key: tree.KeyPath, known: KnownKeys) -> list[str]:
    """Return the places that read the key's name and share the most with its path, or else have a default."""
    ranked = []
    for path in known.keys.places(str(key[-1])):
        place, has_a_default = _filled(path, key, known), tree.dotted(path) in known.types
        shared = len({*place[:-1]} & {*key[:-1]})
        is_a_level_away = shared == min(len(place), len(key)) - 1 and (shared > 0 or (has_a_default and not place[1:]))
        is_far = bool(place[shared + 2 :])
        if key[1:] or has_a_default or "_" in key[-1] or not is_far:  # a plain word at the top may be anybody's section
            order = (is_far and "NAME" in place, not has_a_default, len(tree.dotted(place)))
            ranked.append((-shared - is_a_level_away, is_far, order, tree.dotted(place)))
    ranked.sort()
    return list(dict.fromkeys(each[-1] for each in ranked if each[:2] == ranked[0][:2]))[:3]


def _filled(path: tree.KeyPath, key: tree.KeyPath, known: KnownKeys) -> tree.KeyPath:
    """Return a known path with the user's own names for its wildcards, as far as the key has them."""
    platform = next((name for name in key if name in known.platforms), None)
    place: list[str] = []
    for depth, name in enumerate(path):
        if name != ANY:
            place.append(name)
        elif platform and place[-1:] in ([], ["platforms"], ["gateway"]):
            place.append(platform)
        else:
            is_given = place and place == list(key[:depth]) and depth < len(key) - 1
            place.append(key[depth] if is_given else "NAME")
    return tuple(place)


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
            setting = _same_name((name.removeprefix("HERMES_").lower(),), known)
            near = setting or get_close_matches(name, known.variables, 1, 0.6)
            yield Remark("config.unread", (name,), NOT_READ + _nearest(near[0] if near else None))


def _nearest(name: str | None) -> str:
    if name in _SETTINGS.values():
        return f" Set {name}."
    return f" The nearest that it reads is {name}." if name else ""


def unjudged(config: Data, names: Collection[str], known: KnownKeys) -> Iterator[Remark]:
    """Yield what nobody has judged for guests, of all that this release or the programs under it read."""
    switches = {name for each in access_variables.SWITCHES.values() for name in each}
    judged = guest_exposure.HARMLESS_SECTIONS | guest_exposure.REHEARSED_SECTIONS

    def is_in_doubt(name: str) -> bool:
        is_read = known.reads(name) or name.upper().endswith("_PROXY") or name.startswith(("PYTHON", "LD_"))
        return is_read and name not in switches and not guest_exposure.is_judged(name.upper())

    yield from (Remark("posture.unjudged", (name,), _UNJUDGED) for name in filter(is_in_doubt, names))
    at_the_top = {*known.keys.names_in(()), *known.platforms}
    for name, value in config.items():
        is_new = name in at_the_top and name not in judged
        if value and (is_new or (str(name).isupper() and is_in_doubt(name))):
            yield Remark("posture.unjudged", (name,), _UNJUDGED)
