"""A bare host, and a first converge that is cut short again and again. The scenario's converge has to finish it."""

import glob
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import tools
from support.lab import eventually

_CUT = """table inet cut {
  chain out { type filter hook output priority 0; tcp dport { 80, 443 } reject with tcp reset; }
}"""


def interrupted(lab, when, how):
    """`when` is a pattern for a file that the converge is going to make."""
    lab.keep()
    written = lab.container.folder / "changes"
    with ThreadPoolExecutor() as pool:
        running = pool.submit(lab.playbook)
        eventually(lambda: running.done() or glob.glob(f"{written}{when}"), 300, pause=0.02)  # noqa: PTH207
        how()
        result = running.result()
    assert result.returncode != 0, result.output
    assert "Traceback" not in result.output
    return result.text


def nft(lab, line):
    tools.run("nsenter", f"--target={lab.container.init_pid}", "--net", "nft", "--file", "-", stdin=f"{line}\n")


def power_cut(lab):
    lab.container.stop(cleanly=False)
    lab.container.start()


def test_the_image_is_minimal_and_unprivileged(lab):
    assert lab.sh("command -v sudo git curl hermes || true") == ""
    assert lab.sh("cat /proc/self/uid_map").split()[:2] == ["0", "100000"]
    assert lab.sh("cat /etc/debian_version").startswith("13.")


def test_a_host_without_python_is_checked_and_then_given_one(lab):
    lab.sh("dpkg --remove --force-depends python3 python3-minimal")
    assert "install Python" in lab.converge("--check").text
    assert lab.sh("command -v python3 || true") == ""
    lab.converge(tags="preflight")
    assert lab.sh("python3 --version").startswith("Python 3.13")


@pytest.mark.parametrize("when", ["/usr/bin/git", "/opt/hermes/uv/*/requirements.txt"])
def test_a_kill(lab, when):
    interrupted(lab, when, lambda: power_cut(lab))


def test_the_package_source_is_cut_half_way(lab):
    try:
        said = interrupted(lab, "/opt/hermes/uv/*/.built.json", lambda: nft(lab, _CUT))
    finally:
        nft(lab, "delete table inet cut")
    assert "uv failed with status" in said.partition("Install Hermes: ")[2], said
    assert lab.sh("ls /opt/hermes/releases") == ""


@pytest.mark.parametrize("when", ["/opt/hermes/releases/*/bin/hermes", "/etc/hermes/.env"])
def test_a_later_kill(lab, when):
    interrupted(lab, when, lambda: power_cut(lab))
