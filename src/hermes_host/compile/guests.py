"""The guests posture, beyond toolsets and admins: the other ways from a message to the host."""

from hermes_host.compile import models
from hermes_host.compile.draft import Draft
from hermesctl.base import tree
from hermesctl.contract import layout, providers
from hermesctl.contract.platforms import PLATFORMS

_WEB_KEYS = ("FIRECRAWL", "TAVILY", "EXA", "PARALLEL", "BRAVE_SEARCH")
_PINNED = "is pinned by the guests posture. Remove it."


def add(draft: Draft) -> None:
    declaration = draft.declaration
    if declaration.posture != "guests":
        return
    if not declaration.chat.platforms():
        draft.refuse(("hermes_posture",), "guests needs a platform with an owner. Add one to hermes_chat.")
    draft.pin(
        {
            "skills": {"write_approval": True, "inline_shell": False},
            "security": {"allow_private_urls": False},
            "browser": {"allow_private_urls": False},
            "context": {"engine": "compressor"},  # any other brings tools of its own
            "gateway": {"strict": True, "trust_recent_files": False},  # or MEDIA:PATH in a reply attaches any file
            "terminal": {"cwd": str(layout.EMPTY)},  # @file:PATH in a message reads what is under it
        },
        _PINNED,
    )
    draft.pin_variables({"HERMES_ALLOW_PRIVATE_URLS": "false", "HERMES_ENABLE_PROJECT_PLUGINS": "false"}, _PINNED)
    draft.reserved_keys |= {("toolsets",): _PINNED, ("memory", "provider"): _PINNED}
    # Any other platform would have every tool.
    draft.reserved_variables["API_SERVER_ENABLED"] = _PINNED
    for key, _ in tree.leaves(declaration.config):
        if key[0] == "platforms" and not PLATFORMS.keys() & key[1:2]:
            draft.reserved_keys[key] = _PINNED

    harmless = {
        *(row.token for row in PLATFORMS.values()),
        *(f"{name}_API_KEY" for name in _WEB_KEYS),
        *(
            key
            for entry in models.entries(draft)
            for key in providers.BUILT_IN.get(entry.provider, providers.Provider()).keys
        ),
        *(entry.key_env for entry in declaration.models),
    }
    held = [name for name in declaration.secrets if name not in harmless] + (
        ["hermes_ssh.hosts"] if declaration.ssh.hosts else []
    )
    if held:
        draft.warn(
            ("hermes_posture",),
            f"this shared bot also holds lab credentials ({', '.join(held)}). "
            "Keep those in a second container: add another host to the inventory.",
        )
