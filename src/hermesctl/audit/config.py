"""Config that Hermes reads otherwise than a person would."""

import difflib
import io
import re
import shutil
from collections.abc import Iterator
from typing import Any
from unicodedata import normalize

from dotenv.parser import parse_stream

from hermesctl.audit.subject import Subject
from hermesctl.base import envfile, files, tree
from hermesctl.base.files import Data
from hermesctl.contract import chain, providers
from hermesctl.contract.findings import Finding, finding
from hermesctl.contract.platforms import PLATFORMS

_BY_PLATFORM = ("platform_toolsets", "known_plugin_toolsets")
_BEATS_SETTING = {
    "TERMINAL_ENV": ("terminal", "backend"),
    **{row.variable(key): (name, key) for name, row in PLATFORMS.items() for key in row.overridden_by_variables},
}
_KINDS = {list: "a list", dict: "a mapping", bool: "true or false", int: "a number", float: "a number"}


def syntax(subject: Subject) -> Iterator[Finding]:
    return (finding("config.syntax", error) for error in subject.syntax_errors)


def types(subject: Subject) -> Iterator[Finding]:
    per_platform: Data = {name: {platform: [] for platform in subject.section(name)} for name in _BY_PLATFORM}
    expected = (
        subject.hermes["defaults"] | per_platform | {"mcp_servers": {}, "platforms": {}, "plugins": {"enabled": []}}
    )
    if subject.hermes["ignores_max_turns"]:  # its default is none, which says nothing of its type
        expected = tree.merged(expected, {"agent": {"max_turns": 0}})
    for path, config in zip(subject.config_files, (subject.config, subject.managed), strict=True):
        for key, kind in _wrong_types(subject.as_read(config), expected):
            yield finding("config.type", f"{path}: {tree.dotted(key)} must be {kind}.")
    if (zone := subject.merged.get("timezone")) and not subject.hermes["has_timezone"]:
        message = f"Hermes does not know the timezone {zone}, and runs cron jobs by the host's clock."
        yield finding("config.type", message, "Write it like Europe/Berlin.")


def _wrong_types(value: Any, default: Any, key: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(value, dict) and isinstance(default, dict):
        for name in value.keys() & default.keys():
            yield from _wrong_types(value[name], default[name], (*key, name))
    elif value not in (None, "") and (kind := _KINDS.get(type(default))) and kind != _KINDS.get(type(value)):
        # Hermes takes many a setting in two forms. What fails silently is text in place of structure or of `false`.
        is_structure = isinstance(default, list | dict) and key[0] not in ("fallback_providers", "model")
        is_no_number = kind == "a number" and not re.fullmatch(r"[-\d.]+|auto|False|.*\$\{.*", str(value))
        if (
            (is_structure and not isinstance(value, bool | dict | list))
            or key[0] in _BY_PLATFORM
            or value in ("false", "False")
            or is_no_number
        ):
            yield key, kind


def shadowed(subject: Subject) -> Iterator[Finding]:
    def says(variable: str, value: Any) -> bool:
        return variable.lower() == (",".join(map(str, value)) if isinstance(value, list) else str(value)).lower()

    in_files = subject.agent.variables()
    for name, key in _BEATS_SETTING.items():
        value = tree.get(subject.merged, key, None)
        if in_files.get(name) and value is not None and not says(in_files[name], value):
            yield finding("config.shadowed", f"{name} in .env overrides {tree.dotted(key)}.")
    managed = envfile.read(subject.agent.managed_dir / ".env")
    for name in (name for name, value in subject.own_variables.items() if managed.get(name, value) != value):
        yield finding("config.shadowed", f"{name} differs between the two .env files, and Hermes uses both.")
    for name in subject.section("platforms").keys() | subject.section("gateway", "platforms").keys():
        first: dict[str, tuple[tuple[str, ...], Any]] = {}
        for block in tree.platform_blocks(name):
            for setting, value in subject.section(*block).items():
                other, said = first.setdefault(setting, (block, value))
                if setting != "extra" and said != value:
                    both = f"{tree.dotted((*other, setting))} and {tree.dotted((*block, setting))}"
                    yield finding("config.shadowed", f"{both} disagree, and only one counts.")


def routes(subject: Subject) -> Iterator[Finding]:
    if chain.incomplete(subject.merged):
        yield finding("config.route", "Hermes skips a fallback that lacks provider or model.")
    if subject.merged.get("fallback_model") and subject.merged.get("fallback_providers"):
        yield finding("config.route", "A leftover fallback_model is appended to fallback_providers.")
    for route in chain.of(subject.merged):
        if subject.provider(route.provider) or chain.named_endpoint(subject.merged, route.provider):
            continue
        if route.provider in providers.BUILT_IN:
            yield finding("config.route", f"{route.provider} is not a provider in this release of Hermes.")
        elif near := difflib.get_close_matches(normalize("NFKC", route.provider), providers.BUILT_IN, 1, 0.88):
            yield finding("config.route", f"{route.provider} is not a provider. Write {near[0]}.")
    for route in chain.of(subject.merged)[:1]:
        address = str(route.endpoint.get("base_url", ""))
        provider = subject.provider(route.provider) or ""
        owner = next((name for host, name in providers.HOSTS.items() if f"//{host}" in address), provider)
        if provider in providers.BUILT_IN and not provider.startswith(owner):
            yield finding(
                "config.route", f"model.base_url is that of {owner}, which would get the key of {route.provider}."
            )


def variables(subject: Subject) -> Iterator[Finding]:
    path = subject.home / ".env"
    for line in parse_stream(io.StringIO(files.read_text(path))):
        written = line.original.string.strip().partition("=")[2]
        unset = set(re.findall(r"\$\{(\w+)\}", written)) - subject.variables.keys()
        if line.error:
            yield finding("env.mangled", f"{path}:{line.original.line}: cannot be read.")
        elif unset or re.match(r"[^\s'\"]+\s+#\S|[^\s'\"]+?[A-Z]{3}_[A-Z_]*(KEY|TOKEN)=", written):
            yield finding(
                "env.mangled", f"{path}: {line.key} is cut at a #, runs into another line, or holds an unset ${{...}}."
            )


def servers(subject: Subject) -> Iterator[Finding]:
    for name, entry in subject.servers().items():
        arguments = [str(word) for word in entry.get("args") or ()]
        browser = arguments[arguments.index("--executable-path") + 1 :][:1] if "--executable-path" in arguments else []
        for program in filter(None, [entry.get("command"), *browser]):
            search = tree.get(entry, ("env", "PATH"), subject.variables.get("PATH"))
            if "${" not in f"{program}{search}" and not shutil.which(program, path=search):
                yield finding("mcp.command", f"mcp_servers.{name}: {program} is not on the gateway's PATH.")
