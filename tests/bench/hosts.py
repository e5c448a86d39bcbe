"""Containers with the reference agent: Molecule's default scenario on 0.19.0, with local git remotes."""

import shlex
import subprocess

from hermes_host.commands.try_.container import Container
from hermes_host.compile import desired_state
from hermes_host.declaration import pins
from hermes_host.declaration.parse import parse
from support import roles, scenario, tools, upstream
from support.lab import Lab


def fresh(name, scratch):
    container = Container(f"bench-{name}")
    container.is_volatile = False  # a real host waits for its disk
    container.remove()
    container.create(offline=True)
    scenario.furnish(container)
    scenario.mirror_tofu(container)
    (scratch / name).mkdir()
    lab = Lab("default", scratch / name, container.name)
    upstream.serve(container)
    lab.settings |= {"hermes_version": pins.PYPI_RELEASE, "hermes_commit": None, "hermes_source": None}
    digest = (container.folder / "tofu.sha256").read_text()
    lab.settings["hermes_tools"]["tofu"]["sha256"] = {"amd64": digest, "arm64": digest}
    lab.settings["hermes_secrets"] |= {f"{bot}_BOT_TOKEN": f"100000000:{bot}-{name}" for bot in ("TELEGRAM", "DISCORD")}
    lab.settings |= {"hermes_brain": {"repo": "/srv/brain.git"}, "hermes_repos": {"wiki": "/srv/brain.git"}}
    lab.settings["hermes_ssh"]["hosts"] = {}
    lab.settings["hermes_audit"] = {"minutes": 600}
    lab.settings["hermes_models"] += [{"provider": "opencode-go", "model": model} for model in ("glm-5.3", "mimo")]
    tools.run("git", "init", "-q", "--bare", scratch / name / "brain.git")
    archive = subprocess.check_output(
        ["tar", "-cC", scratch / name, "--owner=1000", "--group=1000", "--numeric-owner", "brain.git"]
    )
    container.put("/tmp/brain.tar", archive)
    lab.sh("tar -xf /tmp/brain.tar -C /srv")
    return lab


def install_script(lab):
    """What someone would type to get the same packages, and nothing else. Gives the function that runs it."""
    state = desired_state(parse(lab.settings)[0])[0]
    listed = roles.tasks_of(state, "base", "toolchain", "mcp")
    packages = sorted({name for role in ("base", "toolchain", "mcp") for name in listed[f"packages.{role}"].names})
    npm = state.mcp.npm | state.toolchain.npm
    for name, package in npm.items():
        for file, text in package.files.items():
            lab.container.put(f"/opt/{name}/{file}", text.encode())
    for name in ("uv.txt", pins.PYPI_LOCK):
        lab.container.put(f"/opt/{name}", pins.text(name).encode())
    script = f"""set -e; export DEBIAN_FRONTEND=noninteractive SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt
    apt-get update; apt-get install -y --no-install-recommends {shlex.join(packages)}
    python3 -m venv /opt/uv; /opt/uv/bin/pip install -r /opt/uv.txt; python3 -m venv --without-pip /opt/hermes
    /opt/uv/bin/uv pip sync --compile-bytecode --python /opt/hermes /opt/{pins.PYPI_LOCK}
    for name in {" ".join(npm)}; do (cd /opt/$name; npm ci --ignore-scripts --no-audit --no-fund); done
    tar -xf /srv/www/tofu_* -C /usr/local/bin"""
    return lambda: tools.run(*lab.container.ssh(), script)
