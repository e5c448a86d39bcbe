"""CONTRIBUTING.md's first change and the pre-commit hooks work, in a copy of the checkout."""

import re
import shlex
import shutil
import textwrap

import pytest
import yaml

from support import tools
from support.manual import PAGES, blocks

PAGE = "CONTRIBUTING.md"


@pytest.fixture
def checkout(tmp_path):
    for name in ("src", "scripts", "tests", "roles", "playbooks", "plugins", "docs", "tofu"):
        shutil.copytree(tools.ROOT / name, tmp_path / name, symlinks=True, ignore=shutil.ignore_patterns(".*"))
    shutil.copy(tools.ROOT / "pyproject.toml", tmp_path)
    (tmp_path / ".venv").symlink_to(tools.BIN.parent)
    return tmp_path


def run_in(checkout, command):
    return tools.attempt(*shlex.split(command), cwd=checkout, env={"PYTHONPATH": checkout / "src"})


def append(path, text):
    path.write_text(path.read_text() + text)


def test_the_first_change_works_as_written(checkout):
    test, field, use = blocks(PAGE, "python")
    (command,) = re.findall(r"`(pytest .* -k .*?)`", PAGES[PAGE].read_text())
    append(checkout / "tests/test_compile.py", test)
    assert "hermes_max_turns" in run_in(checkout, command).output  # in the failure

    model = checkout / "src/hermes_host/declaration/model.py"
    model.write_text(model.read_text().replace("    to_decide:", textwrap.indent(field, "    ") + "    to_decide:"))
    append(checkout / "src/hermes_host/compile/posture.py", textwrap.indent(use, "    "))
    assert "1 passed" in run_in(checkout, command).output

    assert run_in(checkout, "scripts/reference").returncode == 0
    for name in ("docs/settings.md", "roles/config/meta/argument_specs.yml"):
        assert "The most model calls in one turn." in (checkout / name).read_text()


def test_the_hooks_fix_lint_format_and_generated_files(checkout):
    (source := checkout / "new.py").write_text("import os\nx=1\n")
    (page := checkout / "docs/commands.md").write_text("stale")
    (local,) = yaml.safe_load((tools.ROOT / ".pre-commit-config.yaml").read_text())["repos"]
    for hook in local["hooks"]:
        result = run_in(checkout, hook["entry"] + (" new.py" if hook.get("pass_filenames", True) else ""))
        assert result.returncode == 0, result.output
    assert (source.read_text(), "hermes-host up" in page.read_text()) == ("x = 1\n", True)
