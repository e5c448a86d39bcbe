import pytest

from support import tools
from support.lab import HOME


@pytest.mark.parametrize("program", ["node", "npm", "rg", "jq", "fd", "git", "ansible", "tofu", "hermes"])
def test_the_agent_can_run_its_tools(lab, program):
    assert any(character.isdigit() for character in lab.as_agent(f"{program} --version"))


def test_ffmpeg_runs(lab):
    assert lab.as_agent("ffmpeg -version").startswith("ffmpeg version")


def test_hermes_is_roots_and_precompiled(lab):
    assert lab.sh("find /opt/hermes ! -type l \\( ! -user root -o -perm /022 \\) ! -name .lock") == ""
    assert lab.sh("ls /opt/hermes/releases/*/src/gateway/__pycache__/run.*.pyc")
    assert lab.ssh("hermes", "config", "get", "security.allow_lazy_installs").stdout.strip() == "false"


def test_there_is_one_home_whoever_calls_hermes(lab):
    assert lab.ssh("env", "HERMES_HOME=/root/other", "hermes", "config", "path").stdout == f"{HOME}/config.yaml\n"
    assert lab.as_agent("HERMES_HOME=/tmp/other hermes config path") == f"{HOME}/config.yaml"
    assert "second home" in lab.ssh("hermes", "profile", "create", "second").stderr
    assert "belongs to hermes" in lab.ssh("runuser", "-u", "nobody", "hermes", "status").stderr
    assert lab.sh("ls -d /root/.hermes /root/other /tmp/other 2>&- || true") == ""


def test_nothing_in_the_home_belongs_to_root(lab):
    assert lab.sh("find /home/hermes ! -user hermes -o ! -group hermes") == ""
    assert lab.sh("stat -c %a /home/hermes") == "700"


def test_system_directories_are_left_alone(lab):
    listing = lab.sh("stat -c '%U %a' /etc /opt /home /usr/local/bin /var/lib /etc/systemd/system")
    assert set(listing.splitlines()) == {"root 755"}


def test_the_test_container_keeps_the_agent_off_the_network(lab):
    rules = tools.run("nsenter", f"--target={lab.container.init_pid}", "--net", "nft", "list", "ruleset")
    assert 'oifname "tap0" meta skuid != { 0, 42, 65534 } reject' in rules


def test_a_virtual_package_is_installed_once_and_removed_again(lab):
    lab.settings["hermes_tools"]["packages"] = ["dnsutils"]
    lab.converge(tags="toolchain")
    assert (lab.sh("command -v dig"), lab.converge(tags="toolchain").changed) == ("/usr/bin/dig", 0)
    del lab.settings["hermes_tools"]["packages"]
    lab.converge(tags="toolchain")
    assert lab.sh("command -v dig || true") == ""


def test_a_package_that_a_kill_left_half_unpacked_is_mended(lab):
    lab.sh("sed -i '/^Package: jq$/{n;s/ok installed/reinstreq unpacked/}' /var/lib/dpkg/status; rm /usr/bin/jq")
    lab.converge(tags="toolchain")
    assert lab.sh("jq -n 1") == "1"


def test_a_release_from_source_has_the_packages_of_the_chosen_feature_alone(lab):
    code = "from tools.lazy_deps import is_available; print(is_available('tts.edge'), is_available('platform.matrix'))"
    assert lab.in_hermes(code) == "True False"
