"""The proofs that come before any change."""

from dataclasses import replace

from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.base.run import Loaded, Run
from hermesctl.contract import access_variables, tasks
from hermesctl.contract.desired import Config
from hermesctl.contract.platforms import API, PLATFORMS, declared_in
from hermesctl.hermes import agent
from hermesctl.services.configuration import proof
from hermesctl.services.releases import build, downgrade
from hermesctl.services.store import own_packages


def apply(task: tasks.Prove, run: Run) -> None:
    hosted = agent.hosted()
    downgrade.check(hosted, task.release, may_fetch=True)
    _require_that_what_is_removed_goes(hosted.declared.policy(), task.config)
    if not run.check:
        own_packages.fetch_ahead(task.packages)
    is_upgrade = not build.is_in_use(hosted, task.release)
    proof.before_the_change(hosted, task.configuration(), replace(run, reloads=[Loaded.RELEASE] * is_upgrade))


def _require_that_what_is_removed_goes(earlier_policy: Data, desired: Config) -> None:
    """Left behind, a secret would keep its platform on, with none of the limits that the declaration gave it."""
    variables = {*desired.secret_names, *filter(desired.env.get, desired.env)}
    kept_on = []
    for name in sorted(set(declared_in(earlier_policy)) - {API, *declared_in(desired.managed)}):
        is_set_up_by_hand = PLATFORMS[name].allowed_users in variables
        if (left := variables & set(access_variables.SWITCHES.get(name, ()))) and not is_set_up_by_hand:
            kept_on.append(f"hermes_chat.{name} is gone, but {' and '.join(sorted(left))} would keep it on.")
    if kept_on:
        raise Failure("\n".join([*kept_on, "Remove that from the inventory too, and run: hermes-host up"]))
