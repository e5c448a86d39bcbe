import inspect
import pkgutil
import subprocess
import sys

import pytest
import yaml

from hermes_host.commands import bundle
from hermesctl.base.versions import __version__
from hermesctl.commands import cli
from hermesctl.hermes import migrations
from support import tools

COMMANDS = next(action.choices for action in cli._parser()._actions if isinstance(action.choices, dict))


@pytest.mark.parametrize("name", sorted({*COMMANDS, *migrations.RENAMED_COMMANDS.values()}))
def test_each_command_names_a_function_that_takes_its_options(name):
    function = pkgutil.resolve_name(f"hermesctl.{COMMANDS[name].get_default('function')}")
    inspect.signature(function).bind(**{each.dest: None for each in COMMANDS[name]._actions if each.dest != "help"})


def test_the_program_and_the_collection_have_one_version(tmp_path):
    (program := tmp_path / "hermesctl").write_bytes(bundle.program())
    galaxy = yaml.safe_load((tools.ROOT / "src/ansible_collections/hermes_host/agent/galaxy.yml").read_text())
    assert (
        subprocess.check_output([sys.executable, "-I", program, "--version"], text=True) == f"hermesctl {__version__}\n"
    )
    assert galaxy["version"] == __version__
