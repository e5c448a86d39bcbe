"""`try`, and the package as it is installed outside the checkout."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

from hermes_host.commands.try_ import machine
from hermes_host.commands.try_.container import Container
from hermesctl.base.errors import Failure
from support import converged, tools
from support.declare import lean

slow = pytest.mark.slow


@pytest.fixture
def container(root):
    container = Container("try")
    if container.folder.exists():
        pytest.skip("a container of `try --keep` is in the way")
    yield container
    container.remove()


def leftovers(container):
    mounted = [line for line in Path("/proc/mounts").read_text().splitlines() if str(container.folder) in line]
    processes = tools.attempt("pgrep", "-af", f"{container.folder}|lxc-start.*--name try").stdout.splitlines()
    return [*mounted, *processes, *container.folder.glob("*"), *Path("/sys/fs/cgroup").glob("**/hermes-host-try")]


def install(source, folder):
    tools.run("uv", "venv", "--python", sys.executable, folder / "venv")
    tools.run("uv", "pip", "install", "--python", folder / "venv", source, cwd=folder)
    return {"PATH": f"{folder}/venv/bin:/usr/sbin:/usr/bin:/sbin:/bin", "PYTHONDONTWRITEBYTECODE": ""}


@pytest.mark.parametrize(
    ("name", "value", "need"), [("sys.platform", "darwin", "Linux"), ("os.geteuid", lambda: 1, "root")]
)
def test_it_says_what_it_needs(monkeypatch, name, value, need):
    monkeypatch.setattr(name, value)
    with pytest.raises(Failure, match=rf"\Atry needs {need}"):
        machine.require_root_on_linux()


@pytest.mark.parametrize(("packages", "is_asked_for"), [("dpkg", False), ("dpkg never-heard-of", True)])
def test_the_scripts_install_only_what_is_missing(packages, is_asked_for):
    script = f"set -euo pipefail; source scripts/environment.sh; apt-get() {{ :; }}; install_packages {packages}"
    assert ("Install" in tools.attempt("bash", "-c", script).output) == is_asked_for


@slow
def test_from_a_wheel_it_gets_a_reply_and_cleans_up(container, tmp_path):
    tools.run("uv", "build", "--out-dir", tmp_path)  # by way of the sdist
    output = tools.run("hermes-host", "try", cwd=tmp_path, env=install(next(tmp_path.glob("*.whl")), tmp_path))
    assert "Hermes: This is the scripted model scripted-primary. You said: Hello, are you there?" in output
    assert "The model and Telegram are scripted" in output
    assert list(tmp_path.glob("venv/lib/*/site-packages/ansible_collections/*/*/tofu/modules/settings/rules.json"))
    assert leftovers(container) == []


@slow
def test_from_a_git_url_it_keeps_a_container_that_an_importing_playbook_finds_converged(container, tmp_path):
    env = install(f"git+{tools.ROOT.as_uri()}", tmp_path)
    declared = lean()
    elsewhere = {"ansible_connection": "none-such", "ansible_user": "other", "ansible_port": 1}
    tools.write_inventory(tmp_path / "hosts.yaml", mine=declared | elsewhere)
    on_a_copy = "from hermes_host import cli; from hermes_host.commands.try_ import image\n"
    on_a_copy += f"image.ensure = lambda _: {converged.layers()!r}; cli.main()"  # the wheel has had a first converge
    tools.run("python", "-c", on_a_copy, "try", "-i", "hosts.yaml", "--offline", "--keep", cwd=tmp_path, env=env)
    assert "model mine. You said: hello" in tools.run(*container.ssh(), "scripted say hello")
    assert "A kept container is still there" in tools.attempt("scripts/try").stderr

    tools.write_inventory(tmp_path / "hosts.yaml", mine=declared | container.connection())
    (tmp_path / "lab.yml").write_text("- import_playbook: hermes_host.agent.site\n")
    assert (
        "changed=0"
        in tools.run("ansible-playbook", "-i", "hosts.yaml", "lab.yml", cwd=tmp_path, env=env).split("mine  ")[-1]
    )


@slow
def test_ctrl_c_leaves_nothing(container):
    with subprocess.Popen([tools.ROOT / "scripts/try", "--keep"], stdout=subprocess.PIPE, text=True) as running:
        assert any("Install the base packages" in line for line in running.stdout)
        running.send_signal(signal.SIGINT)
        assert "The container is removed" in running.stdout.read()
    assert running.returncode != 0
    assert leftovers(container) == []
