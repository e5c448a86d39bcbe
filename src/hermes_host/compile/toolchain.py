"""The toolchain: the table of pins, with the declaration's changes."""

from hermes_host import pins, texts
from hermes_host.compile.draft import Draft
from hermes_host.declaration.types import ArchivePin
from hermesctl import layout
from hermesctl.files import Data

_MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}


def add(draft: Draft) -> Data:
    tools, swamp = draft.declaration.tools, draft.declaration.swamp
    if swamp:
        tools = tools.model_copy(update={"browser": True})
    packages, links, archives = set(tools.packages), Data(), Data()
    for name, pin in pins.TOOLS.items():
        if choice := getattr(tools, name):
            packages.update(pin.packages)
            if isinstance(pin, pins.Archive):
                archives[name] = archive(pin, choice, tools.mirror, f"hermes_tools.{name}")
            else:
                links |= dict(pin.links)
    if swamp:
        archives["swamp"] = archive(pins.SWAMP, swamp.cli or True, tools.mirror, "hermes_swamp.cli")
    npm = {}
    if tools.browser:
        npm["browser"] = {"files": pins.npm_files("browser"), "entry": pins.AGENT_BROWSER, "command": "agent-browser"}
        draft.pin_variables({"AGENT_BROWSER_EXECUTABLE_PATH": "/usr/bin/chromium"}, "comes from hermes_tools.browser.")
    compiled = {"packages": sorted(packages), "links": links, "archives": archives, "npm": npm}
    return _with_opencode(draft, compiled)


def _with_opencode(draft: Draft, tools: Data) -> Data:
    if (declared := draft.declaration.opencode) is None:
        return tools
    draft.need_secret(("hermes_opencode",), declared.key_env)
    draft.skills["delegate-coding"] = texts.read("delegate-coding.md")
    config: Data = {"model": f"opencode-go/{declared.model}", "share": "disabled", "enabled_providers": ["opencode-go"]}
    if declared.base_url:
        config["provider"] = {"opencode-go": {"options": {"baseURL": declared.base_url}}}
    return tools | {
        "packages": sorted({*tools["packages"], "nodejs", "npm", "ripgrep"}),
        "links": tools["links"] | {"opencode": str(layout.PROGRAM)},
        "npm": tools["npm"] | {"opencode": {"files": pins.npm_files("opencode"), "entry": pins.OPENCODE}},
        "opencode": {"config": config, "key_env": declared.key_env, "timeout": declared.timeout},
    }


def archive(pin: pins.Archive, choice: ArchivePin | bool, mirror: str | None, setting: str) -> Data:
    release = choice if isinstance(choice, ArchivePin) else pin
    sources = {}
    for architecture, sha256 in release.sha256.items():
        url = pin.url.format(version=release.version, arch=architecture, machine=_MACHINES[architecture])
        if mirror:
            url = f"{mirror.rstrip('/')}/{url.rpartition('/')[2]}"
        sources[architecture] = {"url": url, "sha256": sha256}
    return {"version": release.version, "sources": sources, "setting": setting}
