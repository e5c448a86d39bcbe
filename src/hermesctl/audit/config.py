"""Config that Hermes reads otherwise than a person would."""

import io
import json
import re
import shutil
from collections.abc import Iterator
from typing import Any

from dotenv.parser import parse_stream

from hermesctl.audit.context import AuditContext
from hermesctl.base import envfile, files, tree
from hermesctl.contract import lint
from hermesctl.contract.findings import Finding, finding
from hermesctl.contract.platforms import PLATFORMS

_BEATS_SETTING = {
    "TERMINAL_ENV": ("terminal", "backend"),
    **{row.variable(key): (name, key) for name, row in PLATFORMS.items() for key in row.overridden_by_variables},
}


def syntax(subject: AuditContext) -> Iterator[Finding]:
    yield from (finding("config.syntax", error) for error in subject.syntax_errors)
    try:
        json.loads(files.read_text(path := subject.home / "gateway.json") or "{}")
    except json.JSONDecodeError as error:
        yield finding(
            "config.syntax", f"{path}:{error.lineno}: is not JSON, so Hermes ignores it.", "Mend or remove it."
        )


def as_read(subject: AuditContext) -> Iterator[Finding]:
    names = [name for name, value in subject.agent.variables().items() if value]
    for each in lint.remarks(subject.merged, names, subject.vocabulary, for_guests=subject.posture == "guests"):
        is_own = tree.get(subject.config, each.key) is not tree.MISSING
        place = f"{subject.config_files[not is_own]}: " if each.id == "config.type" else ""
        yield finding(each.id, f"{place}{each}", warns=not each.fails)
    if (zone := subject.merged.get("timezone")) and not subject.rehearsed("release")["has_timezone"]:
        message = f"Hermes does not know the timezone {zone}, and runs cron jobs by the host's clock."
        yield finding("config.type", message, "Write it like Europe/Berlin.")


def shadowed(subject: AuditContext) -> Iterator[Finding]:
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


def variables(subject: AuditContext) -> Iterator[Finding]:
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


def servers(subject: AuditContext) -> Iterator[Finding]:
    for name, entry in subject.servers().items():
        arguments = [str(word) for word in entry.get("args") or ()]
        browser = arguments[arguments.index("--executable-path") + 1 :][:1] if "--executable-path" in arguments else []
        for program in filter(None, [entry.get("command"), *browser]):
            search = tree.get(entry, ("env", "PATH"), subject.variables.get("PATH"))
            if "${" not in f"{program}{search}" and not shutil.which(program, path=search):
                yield finding("mcp.command", f"mcp_servers.{name}: {program} is not on the gateway's PATH.")
