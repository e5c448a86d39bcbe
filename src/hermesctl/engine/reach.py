"""Letting the agent's git reach a new host, as the repositories are fetched before the firewall rules are written."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from hermesctl.base.run import Run
from hermesctl.broker import settings
from hermesctl.broker.settings import LIVE
from hermesctl.contract import tasks
from hermesctl.contract.desired import Destination
from hermesctl.hermes import applied
from hermesctl.services import egress
from hermesctl.services.broker import instance, redirects


@contextmanager
def widened_for(task: tasks.Task, pending: list[tasks.Task], run: Run) -> Iterator[None]:
    """Open what the new declaration opens while one resource fetches, and close it again."""
    with ExitStack() as stack:
        for new in pending if isinstance(task, tasks.Brain | tasks.Clones) and not run.check else ():
            if isinstance(new, tasks.Egress):
                _widen_the_rules(new, stack)
            elif isinstance(new, tasks.Broker):
                _widen_the_brokers_list(new.declared.allow if new.declared else None, stack)
        yield


def _widen_the_rules(new: tasks.Egress, stack: ExitStack) -> None:
    if (old := applied.before(new)) and old.allow is not None and (loaded := egress.TABLE.last_loaded()):
        stack.callback(egress.load, loaded)
        private, public = old.closes_private and new.closes_private, old.closes_public and new.closes_public
        allowed = _either(old.allow, new.allow)
        egress.load("" if allowed is None else egress.rules(allowed, closes_private=private, closes_public=public))


def _widen_the_brokers_list(allow: list[Destination] | None, stack: ExitStack) -> None:
    def tell(wanted: settings.Settings) -> None:
        instance.write(LIVE, wanted)
        redirects.load(LIVE)

    if settings.file_of(LIVE).exists() and (old := settings.read(LIVE)).declared.allow is not None:
        stack.callback(tell, old)
        tell(replace(old, declared=replace(old.declared, allow=_either(old.declared.allow, allow))))


def _either(old: list[Destination], new: list[Destination] | None) -> list[Destination] | None:
    return None if new is None else [*old, *new]
