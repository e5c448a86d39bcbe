"""A digest of everything that the gateway reads only once, when it starts.

The gateway's launcher writes it, so it describes the running process, however that was started.
The model chain is left out: Hermes reads it anew for each message.
"""

from pathlib import Path

from hermesctl import files, layout, records, tree, yamlfile
from hermesctl.agent import Agent


def of_files(hosted: Agent) -> dict[str, str]:
    """One digest for each thing, under the name that explains a restart to the user."""
    policy = yamlfile.read(hosted.managed_dir / "config.yaml")
    config = tree.merged(yamlfile.read(hosted.config_file), policy)
    declared = records.desired("config").get("home", {})
    unit_files = [layout.UNITS / layout.UNIT, *sorted(layout.UNITS.glob(f"{layout.UNIT}.d/*.conf"))]
    servers = records.desired("mcp").get("npm", {})
    loaded = {
        "the release": records.release(),
        "the unit": [files.read_text(path) for path in unit_files],
        "the policy": policy,
        "the settings": {tree.dotted(path): tree.get(config, path, None) for path, _ in tree.leaves(declared)},
        "the secrets or variables": files.read_text(hosted.managed_dir / ".env"),
        "the declared skills": records.desired("config").get("skills"),
        "the plugins": records.desired("config").get("plugins"),
        "the MCP servers": [(layout.NPM / name).resolve() for name in sorted(servers)],
    }
    return {name: files.digest(value) for name, value in loaded.items()}


def record(hosted: Agent) -> None:
    files.write_record(_file(), of_files(hosted), 0o600)


def changes_since_start(hosted: Agent) -> list[str]:
    loaded = files.read_record(_file())
    return [name for name, digest in of_files(hosted).items() if loaded.get(name) != digest]


def _file() -> Path:
    return layout.GATEWAY_RUNTIME / "stamp.json"
