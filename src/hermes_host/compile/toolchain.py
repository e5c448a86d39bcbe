"""Which tools are on, and the pins of those that do not come from Debian."""

import re

from hermes_host.compile import scanner
from hermes_host.compile.draft import SKILL_TEXTS, Draft
from hermes_host.declaration import pins
from hermes_host.declaration.pins import releases
from hermes_host.declaration.types import ArchivePin
from hermesctl.base.files import Data
from hermesctl.contract import own_packages
from hermesctl.contract.desired import Archive, Download, NpmPackage, OpenCode, OwnPackages, Sandbox, Toolchain

_MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}
_BROWSERS = re.compile(
    "browser|chrome|chromium|firefox|camou?fox|playwright|puppeteer|selenium|crawl4ai", re.IGNORECASE
)


def add(draft: Draft, sandbox: Sandbox | None) -> Toolchain:
    tools, swamp = draft.declaration.tools, draft.declaration.swamp
    if swamp:
        tools = tools.model_copy(update={"browser": True})
    on = [name for name, choice in tools if choice is True or isinstance(choice, ArchivePin)]
    if not scanner.add(draft):
        on = [name for name in on if name != "tirith"]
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
    own, zone = _own_packages(draft), _time_zone(draft)
    on += [name for name, is_needed in (("node", own.npm), ("timezone", zone)) if is_needed and name not in on]
    return Toolchain(
        tools=on,
        packages=tools.packages,
        archives=archives,
        npm=npm,
        opencode=opencode,
        sandbox=sandbox,
        own=own,
        timezone=zone,
    )


def has_a_browser(draft: Draft, tools: Toolchain) -> bool:
    """Return whether the agent has a browser, whose sandbox needs a looser unit. The owner's own is known by name."""
    servers = draft.declaration.mcp_servers.items()
    commands = [word for name, each in servers if not each.url for word in (name, each.command or "", *each.args)]
    return any(map(_BROWSERS.search, [*tools.tools, *tools.packages, *tools.own.pip, *tools.own.npm, *commands]))


def _own_packages(draft: Draft) -> OwnPackages:
    declaration = draft.declaration
    own = OwnPackages(pip=sorted(declaration.tools.pip), npm=sorted(declaration.tools.npm))
    for kind, listed in (("pip", own.pip), ("npm", own.npm)):
        names = [own_packages.name_of(kind, each) for each in listed]
        for name in sorted({name for name in names if names.count(name) > 1}):
            draft.refuse(("hermes_tools", kind), f"lists {name} twice. Keep one.")
        if listed and declaration.sandbox:
            draft.warn(("hermes_tools", kind), "is not seen inside hermes_sandbox. Put the packages into its image.")
    if own.pip and declaration.release and releases.has_an_installer(declaration.release):
        message = "is not seen by execute_code and Python cron scripts on this release, which brings its own Python."
        draft.warn(("hermes_tools", "pip"), f"{message} Have them run `python3`.")
    return own


def _time_zone(draft: Draft) -> str:
    if zone := draft.declaration.timezone:
        reason = "comes from hermes_timezone. Set it there."
        draft.pin({"timezone": zone}, reason)
        draft.pin_variables({"HERMES_TIMEZONE": zone}, reason)  # which would beat the setting
        draft.reserved_variables["TZ"] = reason
    return zone or ""


def _opencode(draft: Draft) -> OpenCode | None:
    if (declared := draft.declaration.opencode) is None:
        return None
    draft.need_secret(("hermes_opencode",), declared.key_env)
    draft.skills["delegate-coding"] = (SKILL_TEXTS / "delegate-coding.md").read_text()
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
