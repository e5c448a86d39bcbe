"""Fixtures and rules for every test run. pyproject.toml loads this as a plugin."""

import compileall
import ctypes
import gc
import os
import shutil
import subprocess
import threading
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from support import findings, fork_client, fork_server, releases, tools
from support.guest.scripted_server import Server
from support.home import Home
from support.lab import Lab
from support.machine import Machine

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

CLONE_NEWNET = 0x40000000
_HAND_OVER = """import os, sys, fork_client
os.environ.pop("PYTHONPATH")
if os.path.samefile(sys.prefix, "{}"):
    fork_client.hand_over("{}")
"""
_REAPER = "echo; exec env --ignore-signal=CHLD sleep infinity"  # Hermes takes a zombie for a running gateway


def pytest_configure():
    gc.set_threshold(100_000)  # imports and collection make many objects, and next to no garbage


def pytest_collection_finish():
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.when == "call":
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        findings.count(item.function, parameters, has_passed=report.passed)
    if report.skipped and os.environ.get("SKIP_IS_FAILURE"):
        report.outcome, report.longrepr = "failed", f"Every test must run here. {report.longrepr[-1]}"
    return report


@pytest.fixture(scope="session")
def root():
    if os.geteuid() != 0:
        pytest.skip("needs root, for namespaces and other users")


@pytest.fixture(scope="session", params=[pytest.param(name, marks=releases.marks(name)) for name in releases.LOCKS])
def release(request):
    return request.param


@pytest.fixture  # for a session, it would outlive its release where a test names the release itself
def hermes_venv(release):
    """The real Hermes. A test that uses it runs once on each release."""
    return releases.venv(release)


@contextmanager
def own_network():
    """Move this thread, and all that it starts, into a network namespace with nothing but loopback."""
    libc = ctypes.CDLL(None, use_errno=True)
    with Path("/proc/thread-self/ns/net").open() as original:
        assert libc.unshare(CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())
        try:
            subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
            yield
        finally:
            assert libc.setns(original.fileno(), CLONE_NEWNET) == 0


@pytest.fixture
def loopback_only(root, hermes_venv):
    with own_network():
        yield


@pytest.fixture
def scripted(loopback_only):
    with Server(18080) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def forking(root, tmp_path_factory):
    """Gives the function that gives the variables with which a release's calls are forked from its server."""

    @cache
    def start(venv):
        path = tmp_path_factory.mktemp("fork") / "socket"
        assert servers.enter_context(fork_server.start(venv, path, "unshare", "--net")).stdout.readline()
        return {fork_client.VARIABLE: path}

    with ExitStack() as servers:
        yield start


@pytest.fixture(scope="session")
def forking_our_own(tmp_path_factory):
    """Gives the function that gives the variables with which our own commands and Ansible's are forked."""

    @cache
    def start():
        folder = tmp_path_factory.mktemp("fork")
        assert servers.enter_context(fork_server.start(tools.BIN.parent, folder / "socket")).stdout.readline()
        shutil.copy(fork_client.__file__, folder)
        (folder / "sitecustomize.py").write_text(_HAND_OVER.format(tools.BIN.parent, folder / "socket"))
        compileall.compile_dir(folder, quiet=1)
        return {"PYTHONPATH": folder}

    with ExitStack() as servers:
        yield start


@pytest.fixture(autouse=True)
def _our_own_are_forked(request, forking_our_own):
    """But for the tests that may boot a container."""
    is_slow = request.node.get_closest_marker("slow") and "home" not in request.fixturenames
    tools.forked = dict if is_slow or "MOLECULE_SCENARIO_NAME" in os.environ else forking_our_own
    yield
    tools.forked = dict


@pytest.fixture
def home(tmp_path, hermes_venv, forking, scripted):
    home = Home(tmp_path, hermes_venv)
    home.env |= forking(hermes_venv)
    return home


@pytest.fixture
def apart(home):
    """A home whose processes have a namespace to themselves, as other tests' audits would see its gateway."""
    first = ("unshare", "--pid", "--fork", "--mount-proc", "--kill-child", "sh", "-c", _REAPER)
    with subprocess.Popen(first, stdout=subprocess.PIPE) as keeper:
        keeper.stdout.readline()
        spaces = f"/proc/{keeper.pid}/ns"
        home.inside = ("nsenter", f"--pid={spaces}/pid_for_children", f"--mount={spaces}/mnt", f"--wd={tools.ROOT}")
        yield home
        keeper.kill()


@pytest.fixture
def machine(root, tmp_path, monkeypatch):
    return Machine(tmp_path, monkeypatch)


@pytest.fixture
def lab(tmp_path):
    """The running Molecule scenario's container. What a test changes in the declaration is undone after it."""
    lab = Lab(os.environ["MOLECULE_SCENARIO_NAME"], tmp_path)
    yield lab
    lab.restore()
