"""What the agent relies on besides models: packages, variables that the config names, and its terminal."""

import json
import os
from pathlib import Path

from hermesctl.base import references, tree
from hermesctl.base.files import Data
from hermesctl.bridge import api, known_keys
from hermesctl.bridge.rehearsal import sandbox

_SHELL_TEXT = ("quick_commands", "hooks", "command_allowlist")  # there, ${NAME} may be the shell's own
_READ_BY_BASH = ("/bin/bash", "/etc/profile", "~/.bash_profile", "~/.bash_login", "~/.profile", "~/.bashrc")


def answer(request: Data) -> Data:
    config = api.load_config()
    servers = {name: entry for name, entry in api._load_mcp_config().items() if entry.get("enabled", True)}
    backend = os.environ.get("TERMINAL_ENV") or "local"
    has_a_terminal = "terminal" not in str(tree.get(config, ("agent", "disabled_toolsets"), ""))
    return {
        "unresolved": [
            [tree.dotted(key), name]
            for key, text in tree.strings(config | {"mcp_servers": servers})
            for name in references.variables(text)
            if key[0] not in _SHELL_TEXT and name.isupper() and name not in os.environ
        ],
        "withheld": known_keys.withheld(dict(os.environ)),
        "backend": backend,
        "terminal": _why_no_terminal(backend) if has_a_terminal else None,
    }


def _why_no_terminal(backend: str) -> str | None:
    if backend != "local":  # a command would start a container, or log in somewhere
        is_ready = api.check_terminal_requirements()
        return None if is_ready else f"Hermes finds that its backend, {backend}, is not ready"
    for name in _READ_BY_BASH:
        sandbox.depends_on(Path(name).expanduser())
    result = json.loads(api.terminal_tool("echo $((6 * 7))", timeout=10, force=True))
    if result.get("exit_code") == 0 and "42" in result["output"].split():
        return None
    return f"`echo` ends with status {result.get('exit_code')}: {(result.get('error') or result['output'])[-200:]}"
