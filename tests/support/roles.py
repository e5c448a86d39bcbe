"""The tasks that the roles give for a desired state, templated by Ansible but with no playbook run."""

from copy import deepcopy
from dataclasses import asdict

from hermes_host.commands import queue
from hermes_host.inventory import sources, variables
from support import tools

FOLDER = tools.ROOT / "roles"
# In the order in which they run.
NAMES = "preflight base toolchain hermes mcp backup access brain config cron gateway verify".split()  # noqa: SIM905
_templated = {}


def resources_of(desired, *names):
    return [each for name in names or NAMES if name != "preflight" for each in _rendered(name, asdict(desired))]


def tasks_of(desired, *names):
    """By key, in their order."""
    return {each.loaded.key: each.loaded for each in resources_of(desired, *names)}


def _rendered(name, desired):
    if (key := (FOLDER / name, repr(desired))) not in _templated:  # many tests start from the same state
        _templated[key] = _template(name, desired)
    return queue.parse(deepcopy(_templated[key]), name)


def _template(name, desired):
    loader = sources._loader()
    from ansible.template import Templar

    [task] = loader.load_from_file(str(FOLDER / name / "tasks/main.yml"), trusted_as_template=True)
    known = {"desired": desired, "ansible_search_path": [str(FOLDER / name)], **task.get("vars", {})}
    return variables.plain(Templar(loader, known).template(task["hermes_host.agent.resources"]["list"]))
