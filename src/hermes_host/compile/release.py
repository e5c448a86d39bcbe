"""Which Hermes to install, and what the oldest one needs help with."""

from hermes_host.compile.draft import Draft
from hermes_host.declaration import pins
from hermesctl.base import files
from hermesctl.contract.desired import INSTALLER_SETTINGS, Release

_ON_MESSAGES = ("qwen", "minimax")  # OpenCode Go serves these in Anthropic's format


def add(draft: Draft) -> Release:
    declaration = draft.declaration
    version, commit = declaration.version, declaration.commit or pins.COMMITS.get(declaration.version)
    name, uv = declaration.commit[:12] if declaration.commit else version, pins.text("uv.txt")
    # From 0.21.5 Hermes would delete ended chats after 90 days, at its first start. hermes_config may ask for that.
    draft.set({"sessions": {"auto_prune": False}})
    if commit:
        draft.set(INSTALLER_SETTINGS)
        if declaration.release not in pins.TESTED:
            tested = " and ".join(name for name in pins.TESTED if name in (pins.PYPI_RELEASE, *pins.COMMITS))
            key = "hermes_version" if declaration.release else "hermes_commit"
            draft.warn((key,), f"the tests of hermes-host have not run this release. Tested releases are {tested}.")
        browser = ["chromium"] if declaration.tools.browser or declaration.swamp else []
        source = declaration.source
        tools = [*source.tools, *browser]
        return Release(version=name, uv=uv, commit=commit, repo=source.repo, branch=source.branch, tools=tools)
    if version != pins.PYPI_RELEASE:
        known = ", ".join([pins.PYPI_RELEASE, *pins.COMMITS])
        message = f"is not a known release. Use one of {known}, or set hermes_commit."
        draft.refuse(("hermes_version",), message, for_lack_of="hermes_commit")
    if declaration.source.model_fields_set:
        draft.warn(("hermes_source",), f"is not used: {pins.PYPI_RELEASE} comes from PyPI.")
    _add_session_header(draft)
    return Release(version=name, uv=uv, requirements=pins.text(pins.PYPI_LOCK))


def _add_session_header(draft: Draft) -> None:
    """Add the header that OpenCode Go requires and 0.19.0 lacks. Other providers see it too, so it is no secret."""
    for index, entry in enumerate(draft.models):
        if entry.provider == "opencode-go":
            session = f"hermes-host-{files.digest(draft.declaration.chat.model_dump(include=set(draft.chats)))[:8]}"
            draft.set({"model": {"default_headers": {"x-opencode-session": session}}})
            if entry.model.startswith(_ON_MESSAGES):
                message = (
                    "OpenCode Go needs a header that 0.19.0 cannot send for this model. Use hermes_version 0.21.5."
                )
                draft.warn(("hermes_models", index), message, for_lack_of="hermes_version")
