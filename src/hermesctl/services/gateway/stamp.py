"""A digest of everything that the gateway reads only once, when it starts.

The gateway's launcher writes it, so it describes the running process, however that was started.
The model chain is left out: Hermes reads it anew for each message.
"""

from pathlib import Path

from hermesctl.base import files, tree, typed, yamlfile
from hermesctl.base.run import Loaded
from hermesctl.contract import layout
from hermesctl.hermes import records
from hermesctl.hermes.agent import Agent


def of_files(hosted: Agent) -> dict[str, str]:
    policy = yamlfile.read(hosted.managed_dir / "config.yaml")
    config = tree.merged(yamlfile.read(hosted.config_file), policy)
    declared, servers = hosted.declared.config(), hosted.declared.mcp()
    keys = [path for path, _ in tree.leaves(declared.home)] if declared else []
    unit_files = [layout.UNITS / layout.UNIT, *sorted(layout.UNITS.glob(f"{layout.UNIT}.d/*.conf"))]
    loaded = {
        Loaded.RELEASE: records.release(),
        Loaded.UNIT: [files.read_text(path) for path in unit_files],
        Loaded.POLICY: policy,
        Loaded.SETTINGS: {tree.dotted(path): tree.get(config, path, None) for path in keys},
        Loaded.VARIABLES: files.read_text(hosted.managed_dir / ".env"),
        Loaded.SKILLS: declared and declared.skills,
        Loaded.PLUGINS: declared and typed.dump(declared.plugins),
        Loaded.SERVERS: [(layout.NPM / name).resolve() for name in sorted(servers.npm if servers else ())],
    }
    return {name: files.digest(value) for name, value in loaded.items()}


def record(hosted: Agent) -> None:
    files.write_record(_file(), of_files(hosted), 0o600)


def changes_since_start(hosted: Agent) -> list[str]:
    loaded = files.read_record(_file())
    return [name for name, digest in of_files(hosted).items() if loaded.get(name) != digest]


def _file() -> Path:
    return layout.GATEWAY_RUNTIME / "stamp.json"
