"""Setting aside the credentials in auth.json that Hermes would send in the place of a declared key."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path

from hermesctl.base import files, log, tree
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.base.run import Level, Loaded, Run
from hermesctl.contract.desired import Config
from hermesctl.hermes import keys
from hermesctl.hermes.agent import Agent
from hermesctl.hermes.keys import Keys, Pooled


def beside_declared_keys(
    hosted: Agent, desired: Config, planned: Callable[[], Data], run: Run
) -> list[tuple[Pooled, list[str]]]:
    """Return what was added to the pools of the routes whose key is declared, each with that key's variables."""
    store = keys.store_of(hosted)
    if not keys.has_added_keys(store):
        return []
    config = tree.merged(planned(), desired.managed)
    known, jobs = Keys(desired.env | run.secrets, {}, store, desired.models), []
    with log.ignoring(Failure):  # the audit says what is wrong with the store
        jobs = hosted.cron_jobs()
    jobs += [entry | {"name": name} for name, entry in desired.job_models.items()]
    found = {
        (each.pool, id(each.entry)): (each, list(variables))
        for _, route in keys.routes(config, jobs)
        if (variables := known.for_route(route, config))
        for each in known.pooled(route, config)
    }
    return list(found.values())


def without(store: Data, gone: Iterable[Pooled]) -> Data:
    pools = dict(keys.pools_of(store))
    for each in gone:
        pools[each.pool] = [entry for entry in pools.get(each.pool, ()) if entry != each.entry]
    return store | {"credential_pool": pools}


def set_aside(hosted: Agent, desired: Config, planned: Callable[[], Data], run: Run) -> None:
    """Move each entry that displaces a declared key to a file of its own. `planned` gives the config."""
    path, kept = hosted.home / "auth.json", hosted.set_aside_file
    for each, variables in beside_declared_keys(hosted, desired, planned, run):
        if each.is_spare:
            continue
        run.reloads.append(Loaded.VARIABLES)  # a gateway holds its pools in memory, and would write the entry back
        if run.change(f"set aside {each}, which Hermes would send in place of {' or '.join(variables)}"):
            _add(kept, each.pool, [each.entry])  # first, so that a kill loses nothing
            with files.locked(path.with_suffix(".lock")):  # Hermes' own lock
                files.write_json(path, without(files.read_json(path), [each]))
            run.note(f"A copy of {each} is in {kept}.", level=Level.NOTICE)


def put_back(hosted: Agent, earlier: str) -> None:
    """Return to auth.json what was set aside since the file of such credentials had this text."""
    path = hosted.home / "auth.json"
    before, now = json.loads(earlier or "{}"), files.read_json(hosted.set_aside_file)
    for pool in keys.pools_of(now):
        if new := [entry for entry in keys.entries_of(now, pool) if entry not in keys.entries_of(before, pool)]:
            with files.locked(path.with_suffix(".lock")):
                _add(path, pool, new)
            files.write_json(hosted.set_aside_file, now := without(now, (Pooled(pool, each) for each in new)))


def forget_failures(hosted: Agent, variables: Iterable[str]) -> None:
    """Clear the marks that keep Hermes from these keys for up to an hour. It does so itself if it sees a new value."""
    path, sources = hosted.home / "auth.json", {f"env:{name}" for name in variables}
    with hosted.acting(), files.locked(path.with_suffix(".lock")):
        store = keys.store_of(hosted)
        entries = (each for pool in keys.pools_of(store) for each in keys.entries_of(store, pool))
        if marked := [each for each in entries if each.get("source") in sources and each.get("last_status")]:
            for each in marked:
                each |= dict.fromkeys(name for name in each if name.startswith(("last_status", "last_error")))
            files.write_json(path, store)


def _add(path: Path, pool: str, entries: list[Data]) -> None:
    store = files.read_json(path)
    others = [each for each in keys.entries_of(store, pool) if each not in entries]
    files.write_json(path, store | {"credential_pool": keys.pools_of(store) | {pool: [*entries, *others]}})
