"""The host's life ends."""

import json
import re
import shlex
from pathlib import Path

from support import by_name, forge, restic, upstream
from support.lab import HOME

WATCHED = ("/etc", "/opt", "/usr/local", "/var/backups", "/var/cache", "/var/lib", "/var/log/journal")
# The tests' own files, the user's account, the system's journal and Debian's lists of packages.
NOT_OURS = re.compile(
    r"/opt/(tests|rest)/|/etc/gitconfig|.*/(tests\.conf|sitecustomize\.)"
    r"|.*/(scripted|discord|search|www|http-mcp|login|lab-api|by-name)\.service"
    r"|/etc/(sub[ug]id|passwd|g?shadow|group)|/var/log/journal/\w+/|/var/(lib|cache)/(apt|dpkg|debconf)/"
)


def files_before_the_first_up(lab):
    layers = json.loads((lab.container.folder / "container.json").read_text())["image"].split(":")
    found = (path.relative_to(layer) for layer in layers for name in WATCHED for path in Path(layer + name).rglob("*"))
    return {f"/{path}" for path in found}


def test_retire_leaves_nothing_but_the_home(lab):
    lab.keep()
    restic.declare(lab)
    lab.settings |= upstream.declared("0.22.2")
    by_name.declare_a_broker(lab)
    lab.as_agent(f"echo 'Last words.' >> {HOME}/memories/USER.md")
    said = lab.hermes_host("retire", "hermes", "--yes")
    assert (said.returncode, "restored it as a check" in said.stdout) == (0, True), said.output
    assert "may resume" not in said.stdout
    assert forge.git(lab, "brain", "show main:memories/USER.md").endswith("Last words.")

    new = set(lab.sh(f"find {' '.join(WATCHED)} ! -type d").splitlines()) - files_before_the_first_up(lab)
    new = shlex.join(path for path in new if not NOT_OURS.match(path))
    # Each file of ours has the word in its path, its link or its text.
    naming = (
        f"find {new} '(' -path '*hermes*' -o -lname '*hermes*' -o -type f -exec grep -qi hermes {{}} ';' ')' -print"
    )
    assert lab.sh(naming) == ""
    assert lab.sh("find /opt /etc /run -maxdepth 1 -name 'hermes*'; pgrep -u hermes || true") == ""
    assert lab.as_agent("find . -lname '/opt/hermes*'; tail -1 .hermes/memories/USER.md") == "Last words."
    assert lab.sh("getent shadow hermes | cut -d: -f8") == "", "the stop's expiry would outlast the next `up`"
    assert "from long ago" in str(lab.rows("SELECT content FROM messages"))
