"""The tasks that the roles give for a desired state, templated by Ansible but with no playbook run."""

from dataclasses import asdict

from hermes_host.inventory import sources, variables
from hermesctl.contract import tasks
from support import tools

FOLDER = tools.ROOT / "roles"
# In the order in which they run.
NAMES = "preflight base toolchain hermes mcp backup access brain config cron gateway verify".split()  # noqa: SIM905


def tasks_of(desired, *names):
    """By key, in their order."""
    return {task.key: task for name in names or NAMES for task in _rendered(name, asdict(desired))}


def _rendered(name, desired):
    loader = sources._loader()
    from ansible.template import Templar

    for entry in loader.load_from_file(str(FOLDER / name / "tasks/main.yml"), trusted_as_template=True):
        for module in (module for module in tasks.MODULES if f"hermes_host.agent.{module}" in entry):
            known = {"desired": desired, "ansible_search_path": [str(FOLDER / name)], **entry.get("vars", {})}
            arguments = Templar(loader, known).template(entry[f"hermes_host.agent.{module}"] or {})
            yield tasks.load(module, variables.plain(arguments))
