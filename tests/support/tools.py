"""Running the project's commands as a user would."""

import os
import subprocess
import sys
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent

forked = dict  # gives the variables that spare a command its start; `fixtures` replaces it
_FORKED = {"hermes-host", "hermesctl", "scripts/hermesctl", "scripts/switch-model", "ansible-playbook", "ansible-vault"}


def attempt(*command, cwd=ROOT, env=None, stdin="", timeout=1200):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("ANSIBLE_", "PYTEST_"))}
    environment = inherited | {"PATH": f"{BIN}:{os.environ['PATH']}", "NO_COLOR": "1"} | (env or {})
    sets_up_python = any(name.startswith(("PYTHON", "LANG", "LC_")) for name in env or ())
    if _FORKED.intersection(map(str, command)) and not sets_up_python and "PYTHONPATH" not in environment:
        environment |= forked()
    result = subprocess.run(
        [str(word) for word in command],
        cwd=cwd,
        env={name: str(value) for name, value in environment.items()},
        input=stdin,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    result.output = result.stdout + result.stderr
    return result


def run(*command, **options):
    result = attempt(*command, **options)
    assert result.returncode == 0, result.output
    return result.stdout


def write_inventory(path, **hosts):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.safe_dump({"hermes_hosts": {"hosts": hosts}}, sort_keys=False))
    return path
