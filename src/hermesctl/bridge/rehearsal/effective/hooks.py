"""The hooks that the gateway registers: the commands in its config, and the handlers in the home's hooks/ folder."""

import inspect
import io
import os
import re
import shlex
import shutil
from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path
from typing import Any

from hermesctl.base import tree
from hermesctl.base.files import Data
from hermesctl.bridge import api, guards
from hermesctl.bridge.rehearsal import sandbox
from hermesctl.contract import shebang, shell_hooks
from hermesctl.contract.desired import OWN_PLUGIN

_FILES = ("HOOK.yaml", "handler.py")
_BINARIES = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")  # how they begin, on Linux and on macOS
_INTERPRETER = re.compile(r"(ba|da|z)?sh|python[\d.]*|node|ruby|perl")
_WRAPPER = re.compile(r"env|timeout|nice|uv|bun|deno")
_SCRIPT = re.compile(r"[^\s=:-][^\s=:]*\.(sh|bash|py|js|mjs|ts|rb|pl)")


def answer(request: Data) -> Data:
    """Return whether each hook runs. No command is given, as Hermes has put the values of variables into it."""
    if not request:  # the baseline's home has no scripts, so the declaration's entries stand for it
        return {}
    config = api.load_config()
    found = {**dict(_commands(config, request["folder"])), **dict(_webhooks(config)), **dict(_handlers())}
    states: Data = {item: {"runs": False, "problem": why} if why else {"runs": True} for item, why in found.items()}
    if request["has_bare_workers"] and any(shell_hooks.entries(config)) and _workers_skip_hooks():
        problem = "is skipped by this release under systemd, in the process of each job.\nMove to Hermes 0.22."
        states["hooks (in cron jobs)"] = {"runs": False, "problem": problem}
    return states


def _workers_skip_hooks() -> bool:
    return bool(api.restart_safe_gateway_child_argv) and not api.BY_NAME["._register_config_hooks"].find()


def _commands(config: Data, folder: str) -> Iterator[tuple[str, str | None]]:
    if not (entries := list(shell_hooks.entries(config))):
        return
    release = guards.for_hooks()
    registered = _register(config, accept_hooks=False)
    for place, entry in entries:
        yield (
            tree.dotted(place),
            shell_hooks.unknown_event(place, release)
            or shell_hooks.miswritten(place, entry, release)
            or (entry.get("matcher") and shell_hooks.fits_no_tool(entry, _tools(), config))
            or _unrunnable(shell_hooks.command(entry), folder)
            or (None if (place[1], shell_hooks.command(entry)) in registered else _unregistered(place, entry)),
        )


def _register(config: Data, *, accept_hooks: bool) -> set[tuple[str, str]]:
    """Return the event and the command of each hook that Hermes registers. None of them will run here."""
    api.replace(_make_callback=lambda _: lambda **_: None, _record_approval=lambda *_: None)
    api.reset_for_tests()  # or it would leave out those that it has registered before
    return {(each.event, each.command) for each in api.register_from_config(config, accept_hooks=accept_hooks)}


def _unregistered(place: shell_hooks.Place, entry: Data) -> str:
    if _register({"hooks": {place[1]: [entry]}}, accept_hooks=True):
        return "has no consent, and a gateway has no terminal at which to ask for it."
    return "is skipped, though it is well written.\nRemove HERMES_SAFE_MODE, which turns all hooks off."


@cache
def _tools() -> set[str]:
    name = tree.get(api.load_config(), ("memory", "provider"), None)
    providers = (name and api.load_memory_provider(name), api.get_plugin_context_engine())
    return guards.tools() | {tool.get("name", "") for each in providers if each for tool in each.get_tool_schemas()}


def _unrunnable(command: str, folder: str) -> str | None:
    """Return why the command does not start. Hermes then lets the call pass. A rehearsal may not try it."""
    program, *arguments = shlex.split(os.path.expanduser(command))  # noqa: PTH111 - as Hermes does
    if not (path := shutil.which(Path(folder, program) if "/" in program else program)):
        if Path(folder, program).is_file() and "/" in program:
            return f"runs {program}, which is not executable.\nRun chmod +x on it."
        return f"runs {program}, which is not there.\nInstall it, and give its full path."
    with Path(path).open("rb") if os.access(path, os.R_OK) else io.BytesIO(_BINARIES[0]) as stream:
        start = stream.readline(256)
    # To the kernel, a carriage return is a part of the name.
    words = re.findall(r"[^ \t\n]+", os.fsdecode(start[2:])) if start.startswith(b"#!") else []
    if not words and not start.startswith(_BINARIES):
        return f"runs {program}, which has no #! line.\nBegin it with one, such as #!/bin/sh."
    for name in (*words[:1], *shebang.command(words)[:1]):
        if not shutil.which(name):
            return f"runs {program}, whose interpreter {name!r} is not there.\nMend its first line."
    if not words and (script := _script(program, arguments)) and not Path(folder, script).exists():
        return f"runs {script}, which is not there.\nInstall it, and give its full path."
    return None


def _script(program: str, arguments: list[str]) -> str | None:
    """Return the file that an interpreter is to run, also behind options or a wrapper such as `env` or `uv run`."""
    for word in arguments:
        is_interpreted = _INTERPRETER.fullmatch(Path(program).name)
        if word in ("-c", "-m", "-e") or not (is_interpreted or _WRAPPER.fullmatch(Path(program).name)):
            break
        if _SCRIPT.fullmatch(word) or (is_interpreted and word.startswith(("/", "./"))):
            return word
        if _INTERPRETER.fullmatch(Path(word).name):
            program = word
    return arguments[0] if arguments and _SCRIPT.fullmatch(arguments[0]) else None


def _webhooks(config: Data) -> Iterator[tuple[str, str | None]]:
    listed = tree.get(config, ("hooks", "outbound"), None) or []
    for number, entry in enumerate(listed if isinstance(listed, list) else [None]):
        is_taken = api.iter_configured_targets and api.iter_configured_targets({"hooks": {"outbound": [entry]}})
        problem = "is no webhook that this release takes.\nGive it a url and a list of events, on Hermes 0.21 or later."
        yield f"hooks.outbound[{number}]", None if is_taken else problem


def _handlers() -> Iterator[tuple[str, str | None]]:
    found = Path(os.environ["HERMES_HOME"], "hooks").glob("*/")
    folders = [each for each in found if each.name != OWN_PLUGIN and any((each / name).exists() for name in _FILES)]
    if not folders:
        return
    registry = api.HookRegistry()
    with redirect_stdout(io.StringIO()) as printed, sandbox.without_programs():  # only there does Hermes say why
        registry.discover_and_load()
    loaded = {Path(each["path"]).name: each["events"] for each in registry.loaded_hooks}
    handlers = [each for listed in registry._handlers.values() for each in listed]
    for folder in sorted(folders):
        why = _why_idle(folder, loaded.get(folder.name), printed.getvalue())
        yield f"hooks/{folder.name}", why or _uncallable(folder, handlers)


def _uncallable(folder: Path, handlers: list[Any]) -> str | None:
    for each in filter(inspect.isfunction, handlers):
        try:
            if Path(each.__code__.co_filename).parent == folder:
                inspect.signature(each, follow_wrapped=False).bind("event", {})
        except TypeError:
            return "has a `handle` that fails at each event.\nWrite it as `def handle(event_type, context)`."
    return None


def _why_idle(folder: Path, events: Any, printed: str) -> str | None:
    if lacking := [name for name in _FILES if not (folder / name).exists()]:
        return f"has no {lacking[0]}.\nAdd it, or remove the folder."
    if events is None:
        about = (line.partition(": ") for line in printed.splitlines() if "Loaded hook" not in line)
        manifest = (folder / _FILES[0]).read_text(errors="replace")
        said = [why for who, _, why in about if (name := who.rpartition(" ")[2]) == folder.name or name in manifest]
        if any(sandbox.REFUSAL in why for why in said):  # it may well load in the gateway
            return None
        return f"does not load: {''.join(said[:1]) or 'Hermes skips it'}.\nMend it, or remove the folder."
    if not isinstance(events, list):
        return "has events that are no list.\nWrite them like `events: [agent:start]`."
    if unknown := [str(event) for event in events if not _is_fired(str(event))]:
        return f"waits for {', '.join(unknown)}, which the gateway never fires.\nName events like agent:start."
    return None


def _is_fired(event: str) -> bool:
    """Return whether the gateway's source has the event. Hermes keeps no list of them."""
    quoted = f'"{event.removesuffix("*")}' if event.endswith(":*") else f'"{event}"'
    paths = (path for name in ("gateway/run*.py", "gateway/**/*.py", "agent/*.py") for path in api.root().glob(name))
    return ":" in event and (
        event.startswith("command:") or any(quoted.encode() in each.read_bytes() for each in paths)
    )
