"""Each platform's toolsets, and those that are off everywhere."""

from hermes_host.commands.init import rights
from hermes_host.commands.init.conversion import Conversion
from hermes_host.commands.init.home import NEW_RELEASE
from hermes_host.commands.init.rights import NO_MCP
from hermesctl.base import tree
from hermesctl.contract.lint import restrictions
from hermesctl.contract.platforms import API

_DISABLED = ("agent", "disabled_toolsets")


def take(new: Conversion) -> None:
    """Write exact lists. It follows the platforms and the servers, whose new names it needs."""
    toolsets = NEW_RELEASE.toolsets
    written = found if isinstance(found := new.config.pop("platform_toolsets", None), dict) else {}
    declared = [*new.settings.get("hermes_chat", ()), *([API] if "hermes_api" in new.settings else []), "cron"]
    for place in dict.fromkeys([*written, *declared]):
        names = rights.toolset_list(new.old, place)
        if place == API and place in declared and names in (None, [rights.default_toolset(API)]):
            new.changed.append(f"the API had every tool, and has no terminal until hermes_toolsets.{API} lists it")
            continue
        if names is None:
            new.without_effect += [f"platform_toolsets.{place}"] if written.get(place) else []
            continue
        if isinstance(written[place], str) and new.old.is_earlier:
            new.changed.append(f"platform_toolsets.{place} was text, which Hermes 0.19 ignores, and now is a list")
        built_in, servers = parts(new, names)
        is_exact = set(built_in) <= set(toolsets) and not set(new.server_names.values()) & set(toolsets)
        if place == API and place in declared and not is_exact:  # hermes_api takes only an exact list
            left_out = [name for name in built_in if name not in toolsets or name in new.server_names.values()]
            built_in = [name for name in built_in if name not in left_out]
            servers, is_exact = [name for name in servers if name not in toolsets], True
            if left_out:
                new.changed.append(f"the API no longer has {', '.join(left_out)}: see hermes_toolsets.{API}")
        if place in declared and is_exact:
            new.settings.setdefault("hermes_toolsets", {})[place] = [*built_in, *servers]
        elif names == [rights.default_toolset(place)]:
            new.config.setdefault("platform_toolsets", {})[place] = names
        else:  # a server that is called as a toolset is cannot be named without that toolset
            servers = [name for name in servers if name not in toolsets]
            new.config.setdefault("platform_toolsets", {})[place] = [*built_in, *(servers or [NO_MCP])]
    _take_the_disabled(new)


def parts(new: Conversion, names: list[str], *, of_a_job: bool = False) -> tuple[list[str], list[str]]:
    """Return the toolsets of an old list, and under their new names the MCP servers that it got."""
    old, toolsets = new.old, NEW_RELEASE.toolsets
    every = tree.section(old.config, "mcp_servers")
    had = rights.servers_of(old, names, of_a_job=of_a_job)
    # A name that meant nothing must not come to mean a server that has been renamed.
    of_servers = {NO_MCP, *every, *new.server_names.values()} - set(toolsets)
    return (
        [name for name in dict.fromkeys(names) if name.removeprefix("mcp-") not in of_servers],
        [new.server_names[name] for name in had if name in new.server_names],
    )


def _take_the_disabled(new: Conversion) -> None:
    known, names = NEW_RELEASE.known_keys, []
    for name in rights.disabled_toolsets(new.old):
        server = new.server_names.get(name.removeprefix("mcp-"))
        # TOOLSET_tools is an old spelling that Hermes still takes.
        if (short := name.removesuffix("_tools")) in known.toolsets:
            names += [short, server] if server else [short]
        else:
            names.append(server or name)
    servers = {"mcp_servers": {name: {"enabled": True} for name in new.server_names.values()}}
    refused = restrictions.ineffective(tree.nested(_DISABLED, names) | servers, known)
    for remark in (each for each in refused if each.fails):
        new.dropped.append(str(remark).partition(". ")[0])
        names = [name for name in names if name != remark.entry]
    new.config = tree.merged(new.config, tree.nested(_DISABLED, list(dict.fromkeys(names))))
