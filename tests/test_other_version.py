"""A host whose hermesctl is of another version is still asked, and the owner is told to run `up`."""

import json

import pytest
from click.testing import CliRunner

from hermes_host import cli
from hermes_host.commands import bundle
from hermesctl.base import files
from hermesctl.contract import layout
from support import declare, tools

ADVICE = "hermes: its hermesctl is of another version than this hermes-host.\nRun: hermes-host up\n"
FINDING = {"id": "drift", "severity": "warn", "message": "It differs.", "fix": ""}


@pytest.fixture
def ask(tmp_path, monkeypatch):
    """Return a function that runs a command against a host which is this machine, with a shell line for hermesctl."""
    files.write(
        tmp_path / "ssh", '#!/bin/sh\nfor last do :; done\nPATH="${0%/*}:/usr/bin:/bin" exec sh -c "$last"\n', 0o755
    )
    host = declare.settings() | {"ansible_ssh_executable": str(tmp_path / "ssh")}
    inventory = tools.write_inventory(tmp_path / "hosts.yaml", hermes=host)
    monkeypatch.setattr(layout, "LIBRARY", tmp_path)

    def ask(hermesctl, *words):
        if hermesctl:
            files.write(tmp_path / "hermesctl", f"#!/bin/sh\n{hermesctl}\n", 0o755)
        return CliRunner().invoke(cli.main, [*words, "-i", str(inventory)], catch_exceptions=False)

    return ask


@pytest.mark.parametrize("archive", ["ours", "another", None])
def test_a_command_runs_on_any_version_and_warns_of_another(ask, tmp_path, archive):
    if archive:
        (tmp_path / "archive").write_bytes(bundle.program() if archive == "ours" else b"another")
    result = ask(f'printf "%s|" "$@" >{tmp_path}/got', "logs", "hermes", "--since", "it's $HOME")
    assert (tmp_path / "got").read_text() == "run-logs|--since=it's $HOME|"
    assert (result.exit_code, result.stderr) == (0, "" if archive == "ours" else f"warning: {ADVICE}")


def test_a_failure_keeps_its_own_words(ask):
    result = ask("echo no such command >&2; exit 1", "restart", "hermes")
    assert (result.exit_code, result.stderr) == (1, f"warning: {ADVICE}no such command\n")


def test_a_host_without_hermesctl_is_not_called_another_version(ask):
    assert ask(None, "restart", "hermes").stderr == "hermes: not converged yet.\nRun: hermes-host up\n"


def test_an_answer_that_can_be_read_is_shown(ask):
    result = ask(f"echo '{json.dumps({'findings': [FINDING]})}'", "audit")
    assert (result.exit_code, "It differs." in result.stdout, result.stderr) == (0, True, f"warning: {ADVICE}")


@pytest.mark.parametrize("hermesctl", ["""echo '{"healthy": true, "version": "0.19.0"}'""", "exit 2"])
def test_an_answer_that_cannot_be_read_is_an_error(ask, hermesctl):
    result = ask(hermesctl, "status")
    assert result.exit_code == 1
    assert result.stdout.endswith(ADVICE.replace("hermes:", "hermes cannot be asked:"))
