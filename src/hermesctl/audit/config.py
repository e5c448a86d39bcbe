"""Config that Hermes reads otherwise than a person would."""

import difflib
import io
import re
import shutil
from collections.abc import Iterator
from typing import Any
from unicodedata import normalize

from dotenv.parser import parse_stream

from hermesctl import envfile, files, providers, tree
from hermesctl.audit.catalogue import Finding, finding
from hermesctl.audit.subject import CHAT_PLATFORMS, Subject
from hermesctl.models import chain

_ADMIN_LISTS = ("allow_admin_from", "group_allow_admin_from")
_RESTRICTIONS = (
    *("platform_toolsets", "known_plugin_toolsets", "approvals", "approvals.mode", "approvals.cron_mode"),
    *("agent.disabled_toolsets", "skills.write_approval", "memory.write_approval", "terminal.backend"),
    *(f"platforms.{name}.extra.{key}" for name in CHAT_PLATFORMS for key in _ADMIN_LISTS),
)
_BEATS_SETTING = {
    "TERMINAL_ENV": ("terminal", "backend"),
    **{f"DISCORD_{key.upper()}": ("discord", key) for key in ("auto_thread", "require_mention", "allowed_channels")},
    "TELEGRAM_REQUIRE_MENTION": ("telegram", "require_mention"),
}
_KINDS = {list: "a list", dict: "a mapping", bool: "true or false", int: "a number", float: "a number"}


def syntax(subject: Subject) -> Iterator[Finding]:
    return (finding("config.syntax", error) for error in subject.syntax_errors)


def types(subject: Subject) -> Iterator[Finding]:
    per_platform = {name: {platform: [] for platform in subject.section(name)} for name in _RESTRICTIONS[:2]}  # type: ignore[var-annotated]
    expected = (
        subject.hermes["defaults"] | per_platform | {"mcp_servers": {}, "platforms": {}, "plugins": {"enabled": []}}
    )
    for path, config in zip(subject.config_files, (subject.config, subject.managed), strict=True):
        for key, kind in _wrong_types(config, expected):
            yield finding("config.type", f"{path}: {tree.dotted(key)} must be {kind}.")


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
            or key[0] in _RESTRICTIONS[:2]
            or value in ("false", "False")
            or is_no_number
        ):
            yield key, kind


def shadowed(subject: Subject) -> Iterator[Finding]:
    def says(variable: str, value: Any) -> bool:
        return variable.lower() == (",".join(map(str, value)) if isinstance(value, list) else str(value)).lower()

    in_files = subject.agent.variables()
    for name, key in _BEATS_SETTING.items():
        if in_files.get(name) and (value := tree.get(subject.merged, key, None)) is not None:  # noqa: SIM102
            if not says(in_files[name], value):
                yield finding("config.shadowed", f"{name} in .env overrides {tree.dotted(key)}.")
    managed = envfile.read(subject.agent.managed_dir / ".env")
    for name in (name for name, value in subject.own_variables.items() if managed.get(name, value) != value):
        yield finding("config.shadowed", f"{name} differs between the two .env files, and Hermes uses both.")
    for name in subject.section("platforms").keys() | subject.section("gateway", "platforms").keys():
        blocks = [
            (*at, name, *inner) for at in (("platforms",), ("gateway", "platforms")) for inner in (("extra",), ())
        ]
        first: dict[str, tuple[tuple[str, ...], Any]] = {}
        for block in (*blocks, (name,)):
            for setting, value in subject.section(*block).items():
                other, said = first.setdefault(setting, (block, value))
                if setting != "extra" and said != value:
                    both = f"{tree.dotted((*other, setting))} and {tree.dotted((*block, setting))}"
                    yield finding("config.shadowed", f"{both} disagree, and only one counts.")


def ineffective(subject: Subject) -> Iterator[Finding]:
    def nothing(message: str) -> Finding:
        return finding("config.ineffective", message)

    known = {*subject.hermes["known_toolsets"], *subject.section("mcp_servers"), "no_mcp"}
    disabled = tree.get(subject.merged, ("agent", "disabled_toolsets"), None)
    for name in disabled if isinstance(disabled, list) else ():
        if name not in known:
            yield nothing(f"agent.disabled_toolsets: {name} is no toolset. Name a toolset, not a tool.")
    for platform, names in subject.section("platform_toolsets").items():
        if platform not in CHAT_PLATFORMS and (
            near := difflib.get_close_matches(str(platform), CHAT_PLATFORMS, 1, 0.8)
        ):
            yield nothing(f"platform_toolsets.{platform} is no platform. Write {near[0]}.")
        is_narrowed = isinstance(names, list) and not any(str(name).startswith("hermes-") for name in names)
        if is_narrowed and platform != "cli" and subject.servers() and not {"no_mcp", *subject.servers()} & set(names):
            yield nothing(
                f"platform_toolsets.{platform} gets every MCP server too. Add no_mcp, or name those it may use."
            )
    for name in (name for name, entry in subject.servers().items() if entry.get("disabled")):
        yield nothing(f"mcp_servers.{name}.disabled is not read. Write `enabled: false`.")
    for name in CHAT_PLATFORMS:
        blocks = ((name,), ("platforms", name, "extra"), ("gateway", "platforms", name, "extra"))
        said = {key for block in blocks for key, value in subject.section(*block).items() if value}
        if said & {*_ADMIN_LISTS, "user_allowed_commands", "group_user_allowed_commands"}:
            for missing in set(_ADMIN_LISTS) - said:
                yield nothing(f"{name} has no {missing}, so everyone is an admin there. Set both admin lists.")
    written = {path[:length] for path, _ in tree.leaves(subject.merged) for length in range(1, len(path) + 1)}
    for path in written:
        spelt = tree.dotted(path)
        if tree.get(subject.hermes["defaults"], path) is tree.MISSING and path[0] not in _RESTRICTIONS[:2]:
            peers = [name for name in _RESTRICTIONS if name.count(".") == spelt.count(".")]
            near = difflib.get_close_matches(spelt, peers, 1, 0.93) or [
                name for name in _RESTRICTIONS if name.endswith(f".{spelt}") and "_" in spelt
            ]
            if near and tuple(near[0].split(".")) != path:
                yield nothing(f"{spelt} is not read. Write {near[0]}, with a level of YAML for each dot.")


def routes(subject: Subject) -> Iterator[Finding]:
    if chain.incomplete(subject.merged):
        yield finding("config.route", "Hermes skips a fallback that lacks provider or model.")
    if subject.merged.get("fallback_model") and subject.merged.get("fallback_providers"):
        yield finding("config.route", "A leftover fallback_model is appended to fallback_providers.")
    for route in chain.of(subject.merged):
        is_known = route.provider in providers.BUILT_IN or chain.named_endpoint(subject.merged, route.provider)
        if not is_known and (
            near := difflib.get_close_matches(normalize("NFKC", route.provider), providers.BUILT_IN, 1, 0.88)
        ):
            yield finding("config.route", f"{route.provider} is not a provider. Write {near[0]}.")
    for route in chain.of(subject.merged)[:1]:
        address = str(route.endpoint.get("base_url", ""))
        owner = next((name for host, name in providers.HOSTS.items() if f"//{host}" in address), route.provider)
        if route.provider in providers.BUILT_IN and not route.provider.startswith(owner):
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
