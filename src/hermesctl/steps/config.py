"""Policy and secrets in /etc/hermes, and the declared settings in the agent's own config.yaml."""

from hermesctl import agent, yamlfile
from hermesctl.files import Data
from hermesctl.steps import Run, home, managed, plugins, skills, swamp


def reconcile(desired: Data, run: Run) -> None:
    hosted = agent.hosted()
    with hosted.acting():
        yamlfile.read(hosted.config_file)  # a broken file stops the step before its first write
    plugins.reconcile(hosted, desired, run)
    managed.reconcile(hosted, desired, run)
    skills.reconcile(desired["skills"], run)
    run.record("config", desired)
    with hosted.acting() if run.check else hosted.editing():
        home.reconcile(hosted, desired, run)
        if desired["swamp"]:
            swamp.reconcile(hosted, desired["swamp"], run)
