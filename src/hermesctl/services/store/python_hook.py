"""Puts the packages of hermes_tools.pip on the path of the agent's own programs, and of nothing else.

A copy of this file is run at the start of Debian's Python and of Hermes', so it imports only what is loaded by then.
"""

import os
import site
import sys


def is_the_agents_own(program: str, scripts: str, *, is_debians: bool, is_execute_code: bool) -> bool:
    if is_debians:
        return not program.startswith(("/usr/", "/bin/", "/sbin/"))
    is_a_script = program.endswith(".py")  # Hermes starts itself as `hermes`, or with -m or -c
    return program.startswith(scripts) or (is_execute_code and is_a_script)


def show(packages: str, scripts: str) -> None:
    kind = {"is_debians": sys.prefix == sys.base_prefix, "is_execute_code": "HERMES_RPC_SOCKET" in os.environ}
    if not sys.flags.isolated and is_the_agents_own(sys.argv[0], scripts, **kind) and packages not in sys.path:
        # Ahead of other packages, so that the declared version is the one that is imported.
        first = next((at for at, path in enumerate(sys.path) if path.endswith("-packages")), len(sys.path))
        sys.path.insert(first, packages)
        site.addsitedir(packages)
