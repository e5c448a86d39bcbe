"""fj's login. It takes its token from one file only."""

from pathlib import Path

from hermesctl.base import files
from hermesctl.base.run import Run
from hermesctl.contract import tasks
from hermesctl.hermes import agent, applied


def apply(task: tasks.ForgejoLogin, run: Run) -> None:
    earlier = (applied.before(task) or task).login
    reconcile(agent.hosted(), task, earlier.host if earlier else None, run)


def reconcile(hosted: agent.Agent, task: tasks.ForgejoLogin, earlier_host: str | None, run: Run) -> None:
    path = Path(hosted.user.pw_dir, ".local/share/forgejo-cli/keys.json")
    with hosted.acting():
        store = files.read_json(path)
        logins = {host: login for host, login in store.get("hosts", {}).items() if host != earlier_host}
        if wanted := task.login:
            logins[wanted.host] = {"type": "Application", "name": wanted.user, "token": run.secrets[wanted.token_env]}
        if logins != store.get("hosts", {}) and run.change(f"{'set' if wanted else 'remove'} fj's login"):
            files.write_json(path, {"aliases": {}, "default_ssh": []} | store | {"hosts": logins})
