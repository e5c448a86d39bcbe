"""Plugins. Once enabled, a plugin's tools are on every platform that does not list them as known."""

from hermes_host.compile.draft import Draft
from hermesctl.contract import postures
from hermesctl.contract.desired import OWN_PLUGIN, Plugin
from hermesctl.contract.platforms import PLATFORMS


def add(draft: Draft) -> dict[str, Plugin]:
    """Return each plugin with its toolsets and platforms filled in."""
    declaration, is_shared = draft.declaration, postures.is_shared(draft.declaration.posture)
    plugins = {}
    for name, plugin in (declaration.plugins | draft.plugins).items():
        usual = ["cli"] if is_shared else [*draft.chats, "cli"]
        platforms = usual if plugin.platforms is None else list(plugin.platforms)
        if is_shared and PLATFORMS.keys() & set(platforms):
            draft.refuse(
                ("hermes_plugins", name, "platforms"), "would add to the tools of guests. Keep to cli and cron."
            )
        elif declaration.posture == postures.HOUSEHOLD and "cron" in platforms:
            message = "would add to the tools of reminders. Keep to cli, and name its toolsets in a job of hermes_cron."
            draft.refuse(("hermes_plugins", name, "platforms"), message)
        if name == OWN_PLUGIN:
            draft.refuse(("hermes_plugins", name), "is the name of a built-in plugin.")
        plugins[name] = Plugin(
            repo=plugin.repo,
            commit=plugin.commit,
            folder=plugin.folder,
            toolsets=plugin.toolsets or [name],
            platforms=platforms,
        )

    has_caps = declaration.spend.caps() or any(job.caps for job in declaration.cron.values())
    if declaration.spend.caps():  # or a chat whose summary is refused would lose its middle
        draft.set({"compression": {"abort_on_summary_failure": True}})
    enabled = [*plugins, *([OWN_PLUGIN] if has_caps else [])]
    if is_shared:
        reason = f"is pinned by the {declaration.posture} posture. Use hermes_plugins."
        draft.pin({"plugins": {"enabled": enabled}}, reason)
    elif enabled:  # hermes_config may name plugins that come with Hermes
        draft.pin({"plugins": {"enabled": [*enabled, *draft.configured_list("plugins", "enabled")]}}, reason=None)
    named = [*enabled, *draft.configured_list("plugins", "enabled")]
    for name in (name for name in draft.configured_list("plugins", "disabled") if name in named):
        message = f"names {name}, which is enabled too, so Hermes would not load it. Remove it from one of the two."
        draft.refuse(("hermes_config", "plugins", "disabled"), message)
    for place in draft.places:
        if hidden := [name for each in plugins.values() if place not in each.platforms for name in each.toolsets]:
            draft.pin({"known_plugin_toolsets": {place: hidden}}, "comes from hermes_plugins. Set it there.")
    return plugins
