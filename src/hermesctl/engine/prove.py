"""The refusals and the proofs that come before any resource is applied, while the agent still runs as it was."""

from contextlib import nullcontext
from dataclasses import replace
from functools import partial

from hermesctl import resources
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.base.run import Loaded, Run
from hermesctl.contract import access_variables, tasks
from hermesctl.contract.desired import Config
from hermesctl.contract.exchange import Request
from hermesctl.contract.platforms import API, PLATFORMS, declared_in
from hermesctl.hermes import agent, brokered
from hermesctl.resources import broker, trusted_cas
from hermesctl.services import mcp_commands
from hermesctl.services.broker import trial
from hermesctl.services.configuration import proof
from hermesctl.services.gateway import unit
from hermesctl.services.releases import build, downgrade, upgrade
from hermesctl.services.store import own_packages

_WITH_PROGRAMS = (
    *(tasks.Packages, tasks.Archives, tasks.Npm, tasks.Docker, tasks.Links, tasks.Files),
    *(tasks.Brain, tasks.Clones, tasks.Plugins, tasks.Skills, tasks.HomeFiles),
)


class WantsASnapshot(Exception):
    """The release is about to change, and the workstation has offered a snapshot of the container first."""


def before_any_change(request: Request, pending: list[tasks.Task], run: Run, pruned: list[str]) -> None:
    """Prove each new or changed package, model entry, key and bot token, under the declared CAs.

    `pruned` has the variables that the run is about to remove from the agent's .env.
    """
    cas = next((task for task in pending if isinstance(task, tasks.TrustedCas)), None)
    with trusted_cas.on_trial(cas) if cas and not run.check else nullcontext():
        _prove(request, pending, run, pruned, loses_a_ca=cas is not None and trusted_cas.takes_one_away(cas))


def _prove(request: Request, pending: list[tasks.Task], run: Run, pruned: list[str], *, loses_a_ca: bool) -> None:
    hosted, listed = agent.hosted(), {type(each.loaded): each.loaded for each in request.resources}
    config, kinds = listed.get(tasks.Configuration), set(map(type, pending))
    is_upgrade = not build.is_in_use(hosted, request.release)
    if tasks.Release in kinds or tasks.Configuration in kinds:
        downgrade.check(hosted, request.release, may_fetch=config is not None)  # before a config that may not fit
    if tasks.Configuration in kinds:
        _require_that_what_is_removed_goes(hosted.declared.policy(), request.config)
    may_switch = request.offers_a_snapshot and tasks.Gateway in kinds and not run.check
    if may_switch and (is_upgrade if tasks.Release in listed else upgrade.is_due(hosted)):
        raise WantsASnapshot
    for task in pending:
        if isinstance(task, tasks.OwnPackages) and not run.check:
            with run.step("Fetch the new packages"):
                own_packages.fetch_ahead(task)
    if config and kinds & {tasks.Configuration, tasks.OwnPackages}:
        refusal = mcp_commands.refusal(hosted, request.config, listed.get(tasks.OwnPackages))
        if refusal and not any(_may_bring_a_program(task, run) for task in pending):
            raise Failure(refusal)
    is_due = kinds & {tasks.Configuration, tasks.Broker} or is_upgrade or loses_a_ca
    if isinstance(config, tasks.Configuration) and is_due:
        planned = trial.Planned.live()
        if isinstance(new := listed.get(tasks.Broker), tasks.Broker) and (new in pending or loses_a_ca):
            if new.declared and not unit.can_lend_its_environment(hosted):
                return  # no gateway has run yet, so the configuration proves itself, behind the real broker
            planned = trial.Planned(brokered.real_keys(run.secrets), partial(broker.on_trial, new, run))
        with run.step("Prove new models, keys and bot tokens", secrets=config.secrets()) as step:
            proving = replace(step, reloads=[Loaded.RELEASE] if is_upgrade else [])
            proof.before_the_change(hosted, config, proving, loses_a_ca=loses_a_ca, pruned=pruned, broker=planned)


def _may_bring_a_program(task: tasks.Task, run: Run) -> bool:
    """Return whether a resource would write what is known only afterwards. The audit then looks for the programs."""
    if not isinstance(task, _WITH_PROGRAMS):
        return False
    resources.apply(task, dry_run := Run(check=True, is_by_ssh=run.is_by_ssh, secrets=run.secrets))
    return bool(dry_run.changes)


def _require_that_what_is_removed_goes(earlier_policy: Data, desired: Config) -> None:
    """Refuse a leftover secret, which would keep its platform on, with none of the limits that were declared."""
    variables = {*desired.secret_names, *filter(desired.env.get, desired.env)}
    kept_on = []
    for name in sorted(set(declared_in(earlier_policy)) - {API, *declared_in(desired.managed)}):
        is_set_up_by_hand = PLATFORMS[name].allowed_users in variables
        if (left := variables & set(access_variables.SWITCHES.get(name, ()))) and not is_set_up_by_hand:
            kept_on.append(f"hermes_chat.{name} is gone, but {' and '.join(sorted(left))} would keep it on.")
    if kept_on:
        raise Failure("\n".join([*kept_on, "Remove that from the inventory too, and run: hermes-host up"]))
