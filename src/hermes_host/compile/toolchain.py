"""Which tools are on, and the pins of those that do not come from Debian."""

from hermes_host.compile import texts
from hermes_host.compile.draft import Draft
from hermes_host.declaration import pins
from hermes_host.declaration.types import ArchivePin
from hermesctl.base.files import Data
from hermesctl.contract.desired import Archive, Download, NpmPackage, OpenCode, Sandbox, Toolchain

_MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}


def add(draft: Draft, sandbox: Sandbox | None) -> Toolchain:
    tools, swamp = draft.declaration.tools, draft.declaration.swamp
    if swamp:
        tools = tools.model_copy(update={"browser": True})
    on = [name for name, choice in tools if choice is True or isinstance(choice, ArchivePin)]
    archives = {
        name: archive(pin, getattr(tools, name), tools.mirror, f"hermes_tools.{name}")
        for name, pin in pins.ARCHIVES.items()
        if name in on
    }
    if swamp:
        archives["swamp"] = archive(pins.SWAMP, swamp.cli or True, tools.mirror, "hermes_swamp.cli")
    npm = {}
    if tools.browser:
        npm["browser"] = NpmPackage(files=pins.npm_files("browser"), entry=pins.AGENT_BROWSER, command="agent-browser")
        draft.pin_variables({"AGENT_BROWSER_EXECUTABLE_PATH": "/usr/bin/chromium"}, "comes from hermes_tools.browser.")
    if opencode := _opencode(draft):
        on.append("opencode")
        npm["opencode"] = NpmPackage(files=pins.npm_files("opencode"), entry=pins.OPENCODE)
    return Toolchain(tools=on, packages=tools.packages, archives=archives, npm=npm, opencode=opencode, sandbox=sandbox)


def _opencode(draft: Draft) -> OpenCode | None:
    if (declared := draft.declaration.opencode) is None:
        return None
    draft.need_secret(("hermes_opencode",), declared.key_env)
    draft.skills["delegate-coding"] = texts.read("delegate-coding.md")
    config: Data = {"model": f"opencode-go/{declared.model}", "share": "disabled", "enabled_providers": ["opencode-go"]}
    if declared.base_url:
        config["provider"] = {"opencode-go": {"options": {"baseURL": declared.base_url}}}
    return OpenCode(config=config, key_env=declared.key_env, timeout=declared.timeout)


def archive(pin: pins.Archive, choice: ArchivePin | bool, mirror: str | None, setting: str) -> Archive:
    release = choice if isinstance(choice, ArchivePin) else pin
    sources = {}
    for architecture, sha256 in release.sha256.items():
        url = pin.url.format(version=release.version, arch=architecture, machine=_MACHINES[architecture])
        if mirror:
            url = f"{mirror.rstrip('/')}/{url.rpartition('/')[2]}"
        sources[architecture] = Download(url=url, sha256=sha256)
    return Archive(version=release.version, sources=sources, setting=setting)
