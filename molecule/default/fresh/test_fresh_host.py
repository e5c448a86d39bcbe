"""Before the first converge."""

from support import forge, upstream

SNAPSHOT = "dpkg-query --show; getent passwd; find /etc /opt /usr/local /home /var/lib -newer /etc/machine-id -type f"


def test_check_says_what_it_would_install_and_changes_nothing(lab):
    before = lab.sh(SNAPSHOT)
    result = lab.converge("--check", "--diff")
    assert f"install Hermes {upstream.commit('0.21.5')[:12]}" in result.text
    lines = result.stdout.splitlines()
    assert [lines.count(f"install {name}") for name in ("chromium", "opencode from npm", "ca-certificates")] == [
        1,
        1,
        0,
    ]
    assert lab.sh(SNAPSHOT) == before


def test_a_bad_declaration_stops_the_run_before_the_host_is_touched(lab):
    before = lab.sh(SNAPSHOT)
    lab.settings["hermes_secrets"]["LAB_API_KEY"] = "{{ lookup('env', 'NOT_SET_ANYWHERE') }}"
    result = lab.playbook()
    assert result.returncode != 0
    assert "hermes_secrets.LAB_API_KEY: is empty" in result.text
    assert lab.sh(SNAPSHOT) == before


def test_another_system_is_refused(lab):
    lab.sh("cp /usr/lib/os-release /root/os-release; sed -i 's/13/12/' /usr/lib/os-release")
    try:
        assert "hermes-host needs Debian 13" in lab.playbook().text
    finally:
        lab.sh("mv /root/os-release /usr/lib/os-release")


def test_without_its_deploy_key_the_run_prints_the_key(lab):
    lab.converge(tags="base")
    forge.create(lab)
    result = lab.playbook(tags="access,brain")
    assert result.returncode != 0
    assert "as a deploy key with write access" in result.text
    forge.register(lab, result.text)  # the converge that follows carries on
    lab.keep()
