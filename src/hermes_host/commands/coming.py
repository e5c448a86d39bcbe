"""What a play is going to do, read from its tasks before they run."""

from collections.abc import Iterable, Iterator
from itertools import dropwhile, takewhile
from typing import Any

from ansible import context
from ansible.errors import AnsibleError
from ansible.playbook.block import Block

from hermes_host.inventory.variables import plain
from hermesctl.base.files import Data
from hermesctl.contract import tasks

_OURS = "hermes_host.agent."
_LANDMARKS = (tasks.Configuration.module, tasks.Gateway.module, tasks.Audit.module)


def landmarks(play: Any, task_vars: Data) -> list[str]:
    """The host keeps a change open until the last of these has passed, so one that might be skipped must not count."""
    return [
        _module(step) for step in _steps(play) if _module(step) in _LANDMARKS and _is_sure_to_run(step, play, task_vars)
    ]


def has_only_our_roles(play: Any) -> bool:
    """And no `rescue`, whose tasks may or may not run."""
    return all(
        not each.rescue if isinstance(each, Block) else each._role and each._role.get_name().startswith(_OURS)
        for each in _blocks_and_steps(play)
    )


def head_start(present: Any, templar: Any, task_vars: Data) -> tasks.HeadStart:
    """The tasks after this one, as far as they are sure to run, and in the same way.

    None in a play with tasks of the user's, which may come in between, for instance to set up a mirror.
    """
    play, first_of = present.get_play(), dict[str, Any]()
    if not has_only_our_roles(play):
        return tasks.HeadStart()
    for step in _steps(play):  # a role that two others need runs once
        if _module(step) in tasks.MODULES and _is_chosen(step, play, task_vars):
            first_of.setdefault(step.get_path(), step)
    _, *later = dropwhile(lambda step: step.get_path() != present.get_path(), first_of.values())

    def can_run_now(step: Any) -> bool:
        is_plain = _is_sure_to_run(step, play, task_vars) and not step.check_mode
        return is_plain and _has_the_same_environment(step, present, templar) and _module(step) not in _LANDMARKS

    return tasks.HeadStart(steps=[_as_it_will_run(step, templar, task_vars) for step in takewhile(can_run_now, later)])


def _has_the_same_environment(step: Any, present: Any, templar: Any) -> bool:
    """Ansible has filled in the templates of the present task and its parents, and not those of the others."""

    def filled_in(listed: Any) -> Data:
        layers = plain(templar.template(listed if isinstance(listed, list) else [listed]))
        return {name: value for layer in layers for name, value in (layer or {}).items()}

    try:
        return filled_in(step.environment) == filled_in(present.environment)
    except AnsibleError:  # it needs a variable that is not set yet
        return False


def _as_it_will_run(step: Any, templar: Any, task_vars: Data) -> tasks.Step:
    variables = task_vars | step.vars | {"ansible_search_path": step.get_search_path()}
    arguments = plain(templar.copy_with_new_env(available_variables=variables).template(step.args))
    return tasks.Step(_module(step), arguments, step._role.get_name().removeprefix(_OURS))


def _is_sure_to_run(step: Any, play: Any, task_vars: Data) -> bool:
    return _is_chosen(step, play, task_vars) and not step.when and not context.CLIARGS.get("step")


def _is_chosen(step: Any, play: Any, task_vars: Data) -> bool:
    return bool(step.evaluate_tags(play.only_tags, play.skip_tags, task_vars))


def _steps(play: Any) -> Iterator[Any]:
    return (each for each in _blocks_and_steps(play) if not isinstance(each, Block))


def _blocks_and_steps(play: Any) -> Iterator[Any]:
    """In their order, without what is under `rescue` and the steps that Ansible adds."""

    def flattened(listed: Iterable[Any]) -> Iterator[Any]:
        for each in listed:
            if isinstance(each, Block):
                yield each
                yield from flattened([*each.block, *each.always])
            elif not each.implicit:
                yield each

    # Ansible lists an imported role among the play's roles too.
    of_roles = (block for role in play.get_roles() if not role.from_include for block in role.compile(play=play))
    return flattened([*play.pre_tasks, *of_roles, *play.tasks, *play.post_tasks])


def _module(step: Any) -> str:
    return str(step.action.removeprefix(_OURS))
