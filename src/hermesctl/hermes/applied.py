"""The arguments with which each task last ran. The survey and the audit replay them in check mode."""

from pathlib import Path
from typing import TypeVar

from hermesctl.base import files, typed
from hermesctl.contract import layout
from hermesctl.contract.tasks import Gateway, Step, Task
from hermesctl.hermes import first_form, records

T = TypeVar("T", bound=Task)


def on_record() -> list[str]:
    """The key of each task."""
    if first_form.is_here():
        return [task.key for _, task in first_form.as_tasks()]
    return sorted(path.stem for path in records.listed() if path.parent == _folder())


def read(key: str) -> Task | None:
    if first_form.is_here():
        return next((task for _, task in first_form.as_tasks() if task.key == key), None)
    if not (record := files.read_record(file_of(key))):
        return None
    try:
        return typed.load(Step, record, "record").task()
    except typed.Mismatch as mismatch:
        raise records.refusal(file_of(key), mismatch) from None


def has_a_gateway() -> bool:
    """Say whether a converge has ever got as far as the gateway."""
    return files.has_record(file_of(Gateway.module))


def role_of(key: str) -> str:
    return str(files.read_record(file_of(key)).get("role", ""))


def before(task: T) -> T | None:
    """The same task as it last ran, so that it can remove what it no longer lists."""
    found = read(task.key)
    return found if isinstance(found, type(task)) else None


def keep(task: Task, role: str) -> None:
    files.write_record(file_of(task.key), typed.dump(Step.of(task, role)))


def forget(roles: list[str], except_for: list[str]) -> None:
    for key in set(on_record()) - set(except_for):
        if role_of(key) in roles:
            files.remove_record(file_of(key))


def migrate() -> None:
    """Until this has run to its end, the records of the first form are the ones that count."""
    if first_form.is_here():
        for role, task in first_form.as_tasks():
            keep(task, role)
        first_form.retire()


def _folder() -> Path:
    return layout.STATE / "applied"


def file_of(key: str) -> Path:
    return _folder() / f"{key}.json"
