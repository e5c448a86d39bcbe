"""A digest of everything that the gateway reads only once, when it starts.

The gateway's launcher writes it, so it describes the running process, however that was started.
Left out is what Hermes reads anew for each message, such as the model chain.
"""

import os
import time
from pathlib import Path

from hermesctl.base import envfile, files, tree, typed, yamlfile
from hermesctl.base.run import Loaded
from hermesctl.bridge import api
from hermesctl.contract import command_allowlist, guest_exposure, layout, own_packages, tasks
from hermesctl.contract.chain import CHAIN_KEYS
from hermesctl.hermes import applied, extensions, records
from hermesctl.hermes.agent import Agent
from hermesctl.services.gateway import server_code, unit_inputs

_READ_FOR_EACH_MESSAGE = (
    *CHAIN_KEYS,
    *(("model",), ("providers",), ("custom_providers",), ("display",), ("agent", "reasoning_effort")),
    *(("onboarding",), ("_config_version",)),
)
_Undeclared = dict[str, list[str | bool]]


def of_files(hosted: Agent) -> dict[str, str]:
    policy = yamlfile.read(hosted.managed_dir / "config.yaml")
    soul = files.read_any_text(hosted.managed_dir / "SOUL.md")
    config = tree.merged(yamlfile.read(hosted.config_file), policy)
    declared, servers = hosted.declared.config(), hosted.declared.mcp()
    keys = [path for path, _ in tree.leaves(declared.home)] if declared else []
    presets = [layout.NPM / name for name in sorted(servers.npm if servers else ())]
    own = [layout.OWN_PACKAGES / kind for kind in own_packages.KINDS]
    loaded = {
        Loaded.RELEASE: typed.dump(records.installed_release()),
        Loaded.UNIT: [files.read_text(layout.UNITS / layout.UNIT)],
        Loaded.POLICY: [policy, soul] if soul else policy,
        Loaded.SETTINGS: {tree.dotted(path): tree.get(config, path, None) for path in keys},
        Loaded.VARIABLES: files.read_text(hosted.managed_dir / ".env"),
        Loaded.SKILLS: declared and declared.skills | declared.skill_folders,
        Loaded.PLUGINS: declared and typed.dump(declared.plugins),
        Loaded.SERVERS: [path.resolve() for path in (*presets, *filter(Path.exists, own))],
    }
    if cas := sorted(layout.LOCAL_CAS.glob(layout.OUR_CAS)):
        loaded[Loaded.CAS] = cas
    task = applied.before(tasks.HomeFiles(paths=[]))
    if task and task.paths and has_local_servers(hosted):
        loaded[Loaded.FILES] = {path: files.digest_at(layout.HOME / path) for path in task.paths}
    return {name: files.digest(value) for name, value in loaded.items()}


def has_local_servers(hosted: Agent) -> bool:
    """Return whether an MCP server is declared that runs here. Any may read a declared file, even if it names none."""
    servers = tree.section(config.home, "mcp_servers") if (config := hosted.declared.config()) else {}
    return any(each.get("command") for each in servers.values())


def drop_ins() -> list[Path]:
    """Return every file that systemd adds to the gateway's unit, those for all services included."""
    roots = (layout.UNITS, layout.RUN / "systemd/system", layout.VENDOR_UNITS)
    folders = (f"{layout.UNIT}.d", "hermes-.service.d", "service.d")
    return sorted(path for root in roots for folder in folders for path in root.glob(f"{folder}/*.conf"))


def _undeclared(hosted: Agent) -> _Undeclared:
    """Return, by name, a digest of all else that the gateway loads, and whether that bears on access."""
    declared, found = hosted.declared.config(), dict[str, tuple[object, bool]]()
    for key, value in tree.leaves(config := yamlfile.read(hosted.config_file)):
        is_ours = declared and tree.get(declared.home, key) is not tree.MISSING
        if key == (command_allowlist.KEY,) and not is_ours:
            # One by one, as the gateway adds to the list itself. An entry that was deleted stays in its memory.
            found |= {f"the approval of {each}": (None, True) for each in command_allowlist.entries(config)}
        elif not (is_ours or any(key[: len(each)] == each for each in _READ_FOR_EACH_MESSAGE)):
            matters = key[0] not in (*guest_exposure.HARMLESS_SECTIONS, "agent", "memory")
            found[f"the setting {tree.dotted(key)}"] = value, matters
    for name, value in envfile.read(hosted.home / ".env").items():
        found[f"the variable {name}"] = value, guest_exposure.bears_on_access(name)
    for name, content in extensions.undeclared(hosted).items():
        code = {path: digest for path, digest in content.items() if path.endswith((".py", ".yaml", ".yml"))}
        if code:
            found[f"the plugin {name}"] = code, True
    others = [path for name in ("gateway.json", ".op.env") if (path := hosted.home / name).exists()]
    others += [path for path in _read_by_systemd() if os.access(path, os.R_OK, effective_ids=True)]
    for name, code in server_code.of_each(hosted, config).items():
        found[f"the code of the MCP server {name}"] = code, True
    found["hermes-host's plugin"] = sorted(str(use) for use in api.USES if use.why_patched), False
    found |= {str(path): (files.read_any_text(path), True) for path in (*others, *drop_ins())}
    return {name: [files.digest(value), matters] for name, (value, matters) in found.items()}


def _read_by_systemd() -> list[Path]:
    return unit_inputs.named_in("\n".join(map(files.read_any_text, drop_ins())))


def record(hosted: Agent) -> None:
    files.write_record(layout.LOADED_DIGEST, {**of_files(hosted), "undeclared": _undeclared(hosted)}, 0o600)
    layout.LOADED_DIGEST.touch()  # its time is that of the start, also if nothing in it is new


def written_at() -> int:
    return int(layout.LOADED_DIGEST.stat().st_mtime) if layout.LOADED_DIGEST.exists() else 0


def undeclared_changes(hosted: Agent) -> dict[str, bool]:
    """Return, for each change, whether the process may keep a hole open that the files no longer show."""
    with hosted.acting():
        loaded, now = _read()[1], _undeclared(hosted)
    changes = {name: True in loaded.get(name, ()) for name in loaded | now if loaded.get(name) != now.get(name)}
    # The launcher has the agent's rights and sandbox. Of a file that it could not read, only the time tells.
    for path in (path for path in _read_by_systemd() if str(path) not in loaded):
        changes.pop(str(path), None)
        if layout.LOADED_DIGEST.stat().st_mtime < path.stat().st_ctime <= time.time():
            changes[str(path)] = True
    return changes


def changes_since_start(hosted: Agent) -> list[str]:
    loaded, _ = _read()
    return [name for name, digest in of_files(hosted).items() if loaded.get(name) != digest]


def _read() -> tuple[dict[str, str], _Undeclared]:
    """Return what `record` wrote. If that has lost its shape, the Failure is a converge's reason for a restart."""
    stored, where = files.read_record(layout.LOADED_DIGEST), str(layout.LOADED_DIGEST)
    undeclared = typed.load(_Undeclared, stored.pop("undeclared", {}), where)
    return typed.load(dict[str, str], stored, where), undeclared
