"""Before anything else changes, refuse to hand root's secrets to the agent, and shut out those who lose access.

Later resources bring in tools and keys while the old gateway still runs. If the policy or the toolsets are to change
too, the first such resource shuts everyone out, until the configuration is written.
"""

from contextlib import nullcontext

from hermesctl.base import envfile
from hermesctl.base.errors import Refusal
from hermesctl.base.run import Run
from hermesctl.contract import layout, withheld
from hermesctl.contract.exchange import Request
from hermesctl.engine import rollback
from hermesctl.hermes import root_secrets
from hermesctl.services.gateway import allowlist

_SHORTEST_PART = 8  # a shorter value may stand in a URL by chance


def revoke(request: Request, run: Run) -> None:
    refuse_roots_secrets({name: request.secrets[name] for name in request.unnamed_secrets})
    if not (layout.UNITS / layout.UNIT).exists():
        return
    config = request.config
    allowlist.narrow(config.env, config.managed, dry_run := Run(check=True))
    if dry_run.changes:
        guard = nullcontext() if run.check else rollback.restarting_if_cut_short(request)
        with guard, run.step("Revoke access") as step:
            allowlist.narrow(config.env, config.managed, step)
    run.rights_will_change = allowlist.rights_differ(config.managed, config.home)


def refuse_roots_secrets(secrets: dict[str, str]) -> None:
    """Refuse a secret that was left behind when hermes_backup or hermes_alerts stopped using it.

    The inventory no longer says whose it was. Values are compared too, as root keeps an alert's URL only as a whole.
    """
    if not (secrets and (roots := root_secrets.read())):
        return
    new = secrets.keys() - envfile.read(layout.MANAGED / ".env").keys()

    def is_roots(value: str) -> bool:
        return any(value in each if len(value) >= _SHORTEST_PART else value == each for each in roots.values())

    if names := sorted(name for name in new if name in roots or is_roots(secrets[name])):
        raise Refusal(
            f"Refused: the agent would get {', '.join(names)}, which only root has had, for hermes_backup or "
            f"hermes_alerts. Nothing was changed.\n{withheld.remove_or_hand_over(names)}"
        )
