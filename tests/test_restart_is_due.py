"""What a running gateway has loaded from outside its home: its MCP servers' code, and its unit's files."""

import os
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest

from hermesctl import audit, bridge
from hermesctl.audit import access, declared
from hermesctl.base import files, process, yamlfile
from hermesctl.contract import layout
from hermesctl.services.gateway import loaded_digest, server_code
from hermesctl.services.gateway import unit as systemd
from hermesctl.services.rehearsal import Rehearsal
from support import running

PROJECT = {
    "pyproject.toml": "",
    "server.py": "import json, helper\nfrom notes.store import load\n",
    "helper.py": "",
    "unrelated.py": "",
    "notes/__init__.py": "",
    "notes/store.py": "",
    "notes/cache.json": "{}",
    "index.js": "import {a} from './lib/a.js'; const data = require('./state.json')",
    "lib/a.js": "require('./b')",
    "lib/b/index.js": "",
    "state.json": "{}",
    "start.sh": 'cd "$(dirname "$0")"\nexec python3 -m notes "$@"\n',
    "node_modules/x/index.js": "",
    ".venv/pyvenv.cfg": "",
    ".venv/bin/notes": "#!/usr/bin/python3\nfrom notes import main\n",
    ".venv/lib/python3.13/site-packages/mcp-1.dist-info/METADATA": "",
}
NOTES = "notes/__init__.py notes/store.py"
SCRIPT, JAVASCRIPT = f"server.py helper.py {NOTES}", "index.js lib/a.js lib/b/index.js"
WHOLE = f"pyproject.toml unrelated.py start.sh {SCRIPT} {JAVASCRIPT}"


@pytest.mark.parametrize(
    ("words", "more", "code"),
    [
        (["python3", "-u", "${P}/server.py", "${P}/state.json", "${P}"], {}, SCRIPT),
        (["python3", "server.py", "unrelated.py"], {"cwd": "${P}"}, SCRIPT),
        (["python3", "-m", "notes.store"], {"env": {"PYTHONPATH": "${P}"}}, NOTES),
        (["python3", "-m", "notes"], {"cwd": "project"}, NOTES),
        (["sh", "-c", "cd ~/project && exec python3 server.py"], {}, SCRIPT),
        (["uv", "run", "--with", "mcp", "mcp", "run", "project/server.py"], {}, SCRIPT),
        (["node", "--env-file", "${P}/state.json", "${P}/index.js"], {}, JAVASCRIPT),
        (["${P}/start.sh"], {}, f"start.sh {NOTES}"),
        (["${P}/.venv/bin/notes"], {}, f".venv/bin/notes .venv/lib/python3.13/site-packages {NOTES}"),
        (["uv", "--directory", "${P}", "run", "notes-server"], {}, WHOLE),
        (["uvx", "--from=${P}", "notes-server"], {}, WHOLE),
        (["npm", "start"], {"cwd": "${P}"}, WHOLE),
        (["node", "${P}"], {}, WHOLE),
        (["npx", "--yes", "server-filesystem", "${P}"], {"cwd": "${P}"}, ""),
        (["uvx", "mcp-server-git", "--directory", "${P}"], {}, ""),
        (["cat", "${P}/state.json", "x" * 5000], {}, ""),
        (["sh", "-c", "'"], {}, ""),
    ],
)
def test_a_servers_code_is_its_program_and_what_that_imports(tmp_path, words, more, code):
    for name, text in PROJECT.items():
        files.write(tmp_path / "project" / name, text)
    variables = {"P": f"{tmp_path}/project", "HOME": str(tmp_path), "PATH": "/usr/bin:/bin"}
    found = server_code.digests({"command": words[0], "args": words[1:]} | more, variables, [tmp_path])
    assert {name.removeprefix(f"{tmp_path}/project/") for name in found} == set(code.split())


def require_one_restart(machine, reason):
    [drift] = [
        each for each in audit.run(machine.agent, checks=[declared.drift], parts=()) if "restart" in each.message
    ]
    assert (drift.severity, reason in drift.message) == ("fail", True)
    assert running.RESTART in machine.converge(running.GATEWAY).commands
    assert machine.is_settled(running.GATEWAY)


def test_new_code_of_a_server_needs_a_restart_and_its_data_does_not(machine, unit):
    script, data = (layout.HOME / "notes" / name for name in ("server.py", "notes.json"))
    files.write(script, "print(1)")
    entry = {"command": "python3", "args": [str(script), str(data), str(data.parent)]}
    config = yamlfile.read(machine.agent.config_file) | {"mcp_servers": {"notes": entry}}
    files.write(machine.agent.config_file, yamlfile.dump(config))
    machine.converge(running.GATEWAY)
    files.write(data, "{}")
    files.write(script, "print(1)")
    assert machine.is_settled(running.GATEWAY)
    files.write(script, "print(2)")
    require_one_restart(machine, "the code of the MCP server notes changed")


@pytest.mark.parametrize("is_readable", [True, False])
@pytest.mark.parametrize("directive", ["EnvironmentFile = -{}/*.env", "LoadCredential=key:{}/more.env"])
def test_an_edit_of_a_file_that_a_drop_in_names_needs_a_restart(machine, unit, monkeypatch, directive, is_readable):
    files.write(named := machine.root / "etc/more.env", "A=1")
    files.write(layout.UNITS / f"{layout.UNIT}.d/own.conf", f"[Service]\n{directive.format(named.parent)}\n")
    if not is_readable:
        monkeypatch.setattr(os, "access", lambda path, *_, **__: path != named)
    machine.converge(running.GATEWAY)
    assert machine.is_settled(running.GATEWAY)
    time.sleep(0.02)  # file times move in ticks
    files.write(named, "A=2")
    require_one_restart(machine, "more.env changed")


def test_an_approval_that_was_deleted_by_hand_needs_a_restart(machine, unit):
    text = machine.agent.config_file.read_text()
    files.write(machine.agent.config_file, text + "command_allowlist: [recursive delete]\n")
    machine.converge(running.GATEWAY)
    files.write(machine.agent.config_file, text)
    require_one_restart(machine, "the approval of recursive delete changed")


def test_a_gateway_that_lacks_one_of_our_patches_is_restarted(machine, unit, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(loaded_digest.api, "USES", [])
        loaded_digest.record(machine.agent)
    assert running.RESTART in machine.converge(running.GATEWAY).commands


def test_a_rehearsal_is_not_reused_once_systemd_would_give_it_something_else(machine, monkeypatch):
    def begin(*_, **__):
        begun.append(True)
        return process.in_a_thread(lambda: {"parts": {"dependencies": {"terminal": None, "backend": "local"}}})

    def is_rehearsed_anew():
        begun.clear()
        (rehearsal := Rehearsal(machine.agent, {"dependencies": {}}, may_reuse=True)).part("dependencies")
        rehearsal.keep()
        return bool(begun)

    named, begun = machine.root / "more.env", []
    monkeypatch.setattr(bridge, "begin", begin)
    monkeypatch.setattr(systemd, "can_lend_its_environment", lambda _: True)
    running.use_release(interpreter="python")
    machine.facts["systemctl cat"] = f"[Service]\nBindPaths=/home\n  EnvironmentFile = \\\n  -{named}\n"
    assert (is_rehearsed_anew(), is_rehearsed_anew()) == (True, False)
    for text in ("A=1", "A=2"):
        files.write(named, text)
        assert (is_rehearsed_anew(), is_rehearsed_anew()) == (True, False)
    machine.facts["systemctl show-environment"] = "A=3\n"
    assert (is_rehearsed_anew(), is_rehearsed_anew()) == (True, False)
    machine.facts["systemctl cat"] += "BindReadOnlyPaths=/srv/SOUL.md:/home/hermes/.hermes/SOUL.md\n"
    assert (is_rehearsed_anew(), is_rehearsed_anew()) == (True, True)


def test_a_hermes_installed_by_hand_is_warned_of_code_that_is_newer_than_its_gateway(machine):
    files.write(script := layout.HOME / "server.py", "")
    context = SimpleNamespace(
        agent=replace(machine.agent, foreign_launcher=machine.root / "hermes"),
        home=layout.HERMES_HOME,
        merged={"mcp_servers": {"notes": {"command": "python3", "args": [str(script)]}}},
        rehearsed=lambda _: {"platforms": {}},
    )
    for seconds, expected in ((5, []), (-5, [("gateway.stale", "warn")])):
        context.gateway = SimpleNamespace(pid=7, started=time.time() + seconds)
        assert [(each.id, each.severity) for each in access.running_platforms(context)] == expected
