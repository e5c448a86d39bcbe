"""What a play is going to do, read from its tasks before they run."""

from collections.abc import Iterator
from itertools import dropwhile, takewhile
from typing import Any

from ansible import context

from hermes_host.inventory.variables import plain
from hermesctl.base.files import Data
from hermesctl.contract import tasks

_OURS = "hermes_host.agent."
_LANDMARKS = (tasks.Configuration.module, tasks.Gateway.module, tasks.Audit.module)


def landmarks(play: Any, task_vars: Data) -> list[str]:
    """The host keeps a change open until the last of these has passed, so one that might be skipped must not count."""
    steps = (*_of_roles(play), *_beside_roles(play))
    return [_module(step) for step in steps if _module(step) in _LANDMARKS and _is_sure_to_run(step, play, task_vars)]


def has_only_our_roles(play: Any) -> bool:
    are_ours = all(role.get_name().startswith(_OURS) for role in play.get_roles())
    return are_ours and not (play.pre_tasks or any(_beside_roles(play)))


def head_start(present: Any, templar: Any, task_vars: Data) -> tasks.HeadStart:
    """The tasks after this one, as far as they are sure to run, and in the same way.

    None in a play with tasks of the user's, which may come in between, for instance to set up a mirror.
    """
    play, first_of = present.get_play(), dict[str, Any]()
    if not has_only_our_roles(play):
        return tasks.HeadStart()
    for step in _of_roles(play):  # a role that two others need runs once
        if _module(step) in tasks.MODULES and _is_chosen(step, play, task_vars):
            first_of.setdefault(step.get_path(), step)
    this, *later = dropwhile(lambda step: step.get_path() != present.get_path(), first_of.values())

    def can_run_now(step: Any) -> bool:
        is_plain = _is_sure_to_run(step, play, task_vars) and not step.check_mode
        return is_plain and step.environment == this.environment and _module(step) not in _LANDMARKS

    return tasks.HeadStart(steps=[_as_it_will_run(step, templar, task_vars) for step in takewhile(can_run_now, later)])


def _as_it_will_run(step: Any, templar: Any, task_vars: Data) -> tasks.Step:
    variables = task_vars | step.vars | {"ansible_search_path": step.get_search_path()}
    arguments = plain(templar.copy_with_new_env(available_variables=variables).template(step.args))
    return tasks.Step(_module(step), arguments, step._role.get_name().removeprefix(_OURS))


def _is_sure_to_run(step: Any, play: Any, task_vars: Data) -> bool:
    return _is_chosen(step, play, task_vars) and not step.when and not context.CLIARGS.get("step")


def _is_chosen(step: Any, play: Any, task_vars: Data) -> bool:
    return bool(step.evaluate_tags(play.only_tags, play.skip_tags, task_vars))


def _of_roles(play: Any) -> Iterator[Any]:
    return (step for role in play.get_roles() for block in role.compile(play=play) for step in block.get_tasks())


def _beside_roles(play: Any) -> Iterator[Any]:
    return (step for block in (*play.tasks, *play.post_tasks) for step in block.get_tasks())


def _module(step: Any) -> str:
    return str(step.action.removeprefix(_OURS))
