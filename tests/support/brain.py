"""A brain's remote, with a clone for the owner and one for the agent."""

import os
import pwd

from hermesctl.base import files
from hermesctl.base.run import Run
from hermesctl.contract import layout
from hermesctl.contract.desired import Brain
from hermesctl.hermes import declared
from hermesctl.hermes.agent import Agent
from support import places, tools

MEMORY = "memories/MEMORY.md"


class Clone:
    def __init__(self, path, remote):
        self.path = path
        tools.run("git", "clone", "-q", remote, path)

    def git(self, *arguments):
        return tools.run("git", "-c", "user.name=T", "-c", "user.email=t@example", *arguments, cwd=self.path).strip()

    def write(self, name, text):
        files.write(self.path / name, text, 0o644)

    def read(self, name):
        return (self.path / name).read_text()

    def push(self, name, text):
        self.git("pull", "-q") if self.git("ls-remote", "origin") else self.git("checkout", "-qB", "main")
        self.write(name, text)
        self.git("add", "-A")
        self.git("commit", "-qm", f"Change {name}")
        self.git("push", "-qu", "origin", "main")


class Lab:
    def __init__(self, folder):
        self.folder, self.remote = folder, folder / "remote.git"
        self.env = {"HOME": folder, "HERMES_HOME": folder / "home", "HERMES_MANAGED_DIR": folder / "managed"}
        files.write(
            folder / "home/.env",
            "WIFI=plain-horse\nHOOK=https://a.example/0123456789abcdefg\nPVE_TOKEN='u@pve!t=uuid-0000-1111-2222'\n",
        )
        files.write(
            folder / "managed/.env",
            "BOT_TOKEN=managed-secret\nMY_MODEL=vendor-model-v4-preview\nDB_URL=postgres://u:tea%40time-1@db/x\n",
        )
        files.write_json(folder / "home/auth.json", {"pool": [{"refresh_token": "oauth-secret"}]})
        tools.run("git", "init", "-q", "--bare", "--initial-branch=main", self.remote)
        self.owner = Clone(folder / "owner", self.remote)
        self.owner.push(MEMORY, "one\n")
        self.agent = Clone(folder / "agent", self.remote)
        self.synced()

    def sync(self, **env):
        result = tools.attempt("hermesctl", "sync", self.agent.path, env=self.env | env)
        assert "Traceback" not in result.stderr
        return result

    def synced(self):
        result = self.sync()
        assert (result.returncode, result.output) == (0, "")
        assert self.agent.git("rev-parse", "HEAD") == self.on_remote("rev-parse", "main")

    def failure(self):
        result = self.sync()
        assert (result.returncode, result.stdout) == (1, "")
        return result.stderr

    def on_remote(self, *arguments):
        return tools.run("git", "-C", self.remote, *arguments).strip()

    def hosted(self, monkeypatch):
        """The agent, as the host's own code finds it."""
        places.move(monkeypatch, layout.STATE, self.folder / "state")
        monkeypatch.setattr(layout, "PATH", os.environ["PATH"])
        declared.keep(Brain(path=str(self.agent.path), repos={}), Run())
        user = pwd.getpwuid(os.geteuid())
        user = pwd.struct_passwd((*user[:5], str(self.folder), user.pw_shell))
        found = Agent(user, self.folder / "home", self.folder / "managed")
        monkeypatch.setattr("hermesctl.hermes.agent.hosted", lambda: found)
        return found
