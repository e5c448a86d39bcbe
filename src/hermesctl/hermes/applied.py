"""The arguments with which each task last ran. The audit replays them in check mode."""

from pathlib import Path
from typing import TypeVar

from hermesctl.base import files, typed
from hermesctl.contract import layout
from hermesctl.contract.tasks import Gateway, Step, Task
from hermesctl.hermes import migrations, records

T = TypeVar("T", bound=Task)


def on_record() -> list[str]:
    """Return the key of each task."""
    return migrations.task_keys(path.stem for path in records.listed() if path.parent == layout.APPLIED)


def read(key: str) -> Task | None:
    with records.refusing(path := file_of(key)):
        return typed.load(Step, record, "record").task() if (record := migrations.read(path)) else None


def has_a_gateway() -> bool:
    """Return whether a converge has ever got as far as the gateway."""
    return files.has_record(file_of(Gateway.module))


def role_of(key: str) -> str:
    return str(migrations.read(file_of(key)).get("role", ""))


def before(task: T) -> T | None:
    """Return the same task as it last ran, so that it can remove what it no longer lists."""
    found = read(task.key)
    return found if isinstance(found, type(task)) else None


def keep(task: Task, role: str) -> None:
    files.write_record(file_of(task.key), typed.dump(Step.of(task, role)))


def forget(roles: list[str], except_for: list[str]) -> None:
    for key in set(on_record()) - set(except_for):
        if role_of(key) in roles:
            files.remove_record(file_of(key))


def file_of(key: str) -> Path:
    return layout.APPLIED / f"{key}.json"
