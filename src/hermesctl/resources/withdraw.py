"""Before anything else changes, refuse to hand root's secrets to the agent, and shut out those who lose access."""

from hermesctl.base.errors import Failure
from hermesctl.base.run import Run
from hermesctl.contract import layout, tasks, withheld
from hermesctl.contract.exchange import REFUSED
from hermesctl.hermes import root_secrets

_SHORTEST_PART = 8  # a shorter value may stand in a URL by chance


def apply(task: tasks.Withdraw, run: Run) -> None:
    if run.secrets and (roots := root_secrets.read()):
        _refuse_roots_secrets(run.secrets, roots)
    if (layout.UNITS / layout.UNIT).exists():
        from hermesctl.services.gateway import allowlist  # which a bare host cannot import

        allowlist.narrow(task.env, task.managed, run)
        run.rights_will_change = allowlist.rights_differ(task.managed, task.home)


def _refuse_roots_secrets(secrets: dict[str, str], roots: dict[str, str]) -> None:
    """Refuse a secret that was left behind when hermes_backup or hermes_alerts stopped using it.

    The inventory no longer says whose it was. Values are compared too, as root keeps an alert's URL only as a whole.
    """
    from hermesctl.base import envfile  # which a bare host cannot import

    new = secrets.keys() - envfile.read(layout.MANAGED / ".env").keys()

    def is_roots(value: str) -> bool:
        return any(value in each if len(value) >= _SHORTEST_PART else value == each for each in roots.values())

    if names := sorted(name for name in new if name in roots or is_roots(secrets[name])):
        raise Failure(
            f"{REFUSED}the agent would get {', '.join(names)}, which only root has had, for hermes_backup or "
            f"hermes_alerts. Nothing was changed.\n{withheld.remove_or_hand_over(names)}"
        )
