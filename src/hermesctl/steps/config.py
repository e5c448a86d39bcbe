"""Policy and secrets in /etc/hermes, and the declared settings in the agent's own config.yaml."""

from hermesctl import agent, envfile, layout, records, yamlfile
from hermesctl.agent import Agent
from hermesctl.errors import Failure
from hermesctl.files import Data
from hermesctl.gateway import health, hold, unit
from hermesctl.steps import Run, gateway, home, managed, plugins, skills, swamp


def reconcile(desired: Data, run: Run) -> None:
    hosted = agent.hosted()
    with hosted.acting():
        yamlfile.read(hosted.config_file)  # a broken file stops the step before its first write
    # Downloads come first, as they are slow and may fail.
    plugins.fetch(desired, run)
    if desired["swamp"]:
        with hosted.acting() if run.check else hosted.editing():
            swamp.reconcile(hosted, desired["swamp"], desired["env"] | run.secrets, run)
    if {"config", "units"} & set(hold.reasons()):
        run.change("finish the change of the config that was cut short")
    if not run.check and _needs_a_stop(hosted, desired, run):
        _write_with_the_gateway_stopped(hosted, desired, run)
    else:
        _write(hosted, desired, run)
    plugins.prune(desired, run)


def _write(hosted: Agent, desired: Data, run: Run) -> None:
    plugins.link(hosted, desired, run)
    managed.reconcile(hosted, desired, run)
    skills.reconcile(desired["skills"], run)
    run.record("config", desired)
    with hosted.acting() if run.check else hosted.editing():
        home.reconcile(hosted, desired, run)


def _needs_a_stop(hosted: Agent, desired: Data, run: Run) -> bool:
    if not (layout.UNITS / layout.UNIT).exists():
        return False
    look = Run(check=True, secrets=run.secrets)
    _write(hosted, desired, look)
    return bool(look.reloads) or "config" in hold.reasons()


def _write_with_the_gateway_stopped(hosted: Agent, desired: Data, run: Run) -> None:
    """The gateway's step starts it again. After a failure the earlier files come back, if they were whole."""
    was_held, earlier = bool(hold.reasons()), records.desired("config")
    variables = envfile.parse(managed.present(hosted.managed_dir / ".env"))
    run.notes += health.wait_for_turns(hosted)
    hold.place("config", "units")
    unit.stop()
    try:
        _write(hosted, desired, run)
        gateway.require_contained_plugins(hosted)
    except (Failure, OSError) as failure:
        stays_down = Failure(f"{failure}\nThe gateway stays down until a run gets past this.")
        if was_held or not earlier:
            raise stays_down from None
        try:
            _write(hosted, earlier, Run(secrets=variables))
        except (Failure, OSError):
            raise stays_down from None
        hold.lift("config", "units")
        unit.restart()
        raise Failure(f"{failure}\nThe earlier settings are back.") from None
    hold.lift("config")
