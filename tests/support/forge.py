"""A git remote behind the container's own sshd."""

import re

_CREATE = """
useradd --create-home --password '*' git
runuser -u git -- sh -ec 'cd; mkdir .ssh; git init -q --bare brain.git; git init -q --bare -b main wiki.git'
"""


def create(lab):
    lab.sh(_CREATE)
    push(lab, "wiki", "index.md", "The lab")


def set_up(lab, **where):
    """On a fresh host, up to the point at which a converge can clone."""
    lab.converge(tags="base,access", **where)
    create(lab)
    register(lab, "deploy key " + lab.as_agent("cat .ssh/id_ed25519.pub"))


def register(lab, output):
    """Do what a failed run asks for."""
    key = re.search(r"ssh-ed25519 \S+", output.partition("deploy key")[2])[0]
    lab.sh(f"echo '{key}' >> /home/git/.ssh/authorized_keys")


def git(lab, repo, line):
    return lab.container.run("runuser", "-u", "git", "--", "sh", "-ec", f"cd ~/{repo}.git; git {line}").strip()


def push(lab, repo, name, text):
    script = f"""cd $(mktemp -d); git clone -q ~/{repo}.git .; git checkout -q main -- || git checkout -qb main
    mkdir -p $(dirname {name}); printf %s "$0" > {name}; git add -A
    git -c user.name=Owner -c user.email=o@example commit -qm Edit; git push -q origin main"""
    lab.container.run("runuser", "-u", "git", "--", "sh", "-ec", script, text)
