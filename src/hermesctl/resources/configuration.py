"""Policy and secrets in /etc/hermes, and the declared settings in the agent's own config.yaml."""

from hermesctl.base import tree, yamlfile
from hermesctl.base.run import Loaded, Proof, Run
from hermesctl.contract import access_variables, layout, tasks
from hermesctl.contract.desired import Config
from hermesctl.hermes import agent, applied, declared
from hermesctl.hermes.agent import Agent
from hermesctl.services.configuration import home, household_jobs, managed, plugins, proof, skills
from hermesctl.services.gateway import health, start_inhibit, unit


def apply(task: tasks.Configuration, run: Run) -> None:
    hosted, earlier = agent.hosted(), applied.before(task)
    with hosted.acting():
        yamlfile.read(hosted.config_file)  # a broken file stops the task before its first write
    # For a new CA, this very run may have stopped the gateway.
    if {"config", "units"} & set(start_inhibit.reasons()) and Loaded.CAS not in run.reloads:
        run.change("finish the change of the config that was cut short")
    if not run.check:
        proof.before_the_change(hosted, task, run)
    if not run.check and _needs_a_stop(task, run):
        _write_with_the_gateway_stopped(hosted, task, earlier, run)
    else:
        _write(hosted, task, earlier, run)
    run.rights_will_change = False
    plugins.prune(task, run)


def _write(hosted: Agent, desired: Config, earlier: Config | None, run: Run) -> None:
    plugins.link(hosted, desired, run)
    managed.reconcile(hosted, desired, run)
    skills.reconcile(hosted, desired.skills, run, desired.skill_folders)
    if earlier and earlier.skill_folders != desired.skill_folders:
        run.reloads.append(Loaded.SKILLS)
    household_jobs.confine(hosted, desired, run)
    declared.keep(desired, run)
    with hosted.acting() if run.check else hosted.editing():
        home.reconcile(hosted, desired, run, earlier.models if earlier else None)


def is_in_place(task: tasks.Configuration, run: Run) -> bool:
    """Return whether all that the gateway loads is as the task has it."""
    dry_run = Run(check=True, secrets=run.secrets)
    _write(agent.hosted(), task, applied.before(task), dry_run)
    return not dry_run.reloads


def _needs_a_stop(task: tasks.Configuration, run: Run) -> bool:
    return (layout.UNITS / layout.UNIT).exists() and (not is_in_place(task, run) or "config" in start_inhibit.reasons())


def _has_other_platforms(desired: Config) -> bool:
    named = {step for key, value in tree.leaves(desired.home) if value for step in key[:3]}
    variables = {*filter(desired.env.get, desired.env), *desired.secret_names}
    return any(name in named or variables & set(switches) for name, switches in access_variables.SWITCHES.items())


def _write_with_the_gateway_stopped(hosted: Agent, desired: Config, earlier: Config | None, run: Run) -> None:
    """Stop the gateway and write. The resource gateway starts it again."""
    run.note(*health.wait_for_turns(hosted))
    start_inhibit.place("config", "units")
    unit.stop()
    _write(hosted, desired, earlier, run)
    run.prove(Proof.PLUGINS)
    if _has_other_platforms(desired):  # `validate` cannot ask their gates
        run.prove(Proof.GATE)
    start_inhibit.lift("config")
