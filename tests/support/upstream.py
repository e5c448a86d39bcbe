"""A stand-in for upstream's repository, made in the container from the real 0.19.0 sdist."""

from support import scenario

REPO = "file:///srv/hermes.git"

# Hermes' own extras for other platforms would only slow the lock down.
_CREATE = r"""
uv=$(echo /opt/hermes/uv/*/bin/uv); export SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt
git config --system safe.directory '*'; git config --system user.name Test; git config --system user.email t@example
mkdir /srv/hermes; cd /srv/hermes
$(dirname $uv)/pip download -q --no-deps --no-binary hermes-agent --dest /tmp hermes-agent==0.19.0
tar -xf /tmp/hermes_agent-0.19.0.tar.gz --strip-components=1 --no-same-owner --exclude='*.egg-info' --exclude=tests
commit() { git add -Af; git commit -qm "$1"; git branch "$1"; }
git init -q -b main; commit unlocked
python3 /opt/tests/keep_extras.py pyproject.toml; $uv lock -q --no-cache; rm -rf ./*.egg-info; commit locked
sed -i -E 's/sha256:[0-9a-f]{4}/sha256:0000/' uv.lock; commit tampered
git rm -qf uv.lock
cat /opt/tests/crash.py >> hermes_cli/__init__.py; commit crashing
git checkout -q locked -- hermes_cli; sed -i '/^version = /s/0.19/0.18/' pyproject.toml; commit ancient
mkdir -p pm scripts; touch pm/cli.py; cp /opt/tests/install.sh scripts; commit self-managed
git clone -q --bare . /srv/hermes.git
cp -a /opt/hermes/releases/0.19.0-* /opt/tests/environment
"""
_KEEP_EXTRAS = r"""
import re, sys
text = open(sys.argv[1]).read()
head, rest = text.split("[project.optional-dependencies]\n")
extras, tail = re.split(r"^(?=\[)", rest, maxsplit=1, flags=re.M)
kept = re.findall(r"^(?:messaging|mcp|anthropic) = \[.*?\](?: *#[^\n]*)?$", extras, flags=re.M | re.S)
open(sys.argv[1], "w").write(head + "[project.optional-dependencies]\n" + "\n".join(kept) + "\n" + tail)
"""
# Like a release that migrates its data, refreshes a login, and then falls over.
_CRASH = """
def _crash():
    import os, sqlite3
    os.chdir(os.environ["HERMES_HOME"])
    sqlite3.connect("state.db").executescript("ALTER TABLE messages RENAME TO migrated")
    open("config.yaml", "a").write("migrated: true\\n")
    open("auth.json", "w").write('{"providers": {}, "newest": true}')
    os._exit(1)

import sys, threading
if "gateway" in sys.argv:
    threading.Timer(10, _crash).start()
"""


def commit(lab, name):
    """The commit that stands for a kind of release."""
    if lab.container.attempt("test", "-d", "/srv/hermes.git").returncode:
        lab.container.put("/opt/tests/keep_extras.py", _KEEP_EXTRAS.encode())
        lab.container.put("/opt/tests/crash.py", _CRASH.encode())
        lab.container.put("/opt/tests/install.sh", (scenario.GUEST / "install_double.sh").read_bytes())
        lab.sh(_CREATE)
    return lab.sh(f"git -C /srv/hermes.git rev-parse {name}")
