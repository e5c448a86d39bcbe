"""The host's side of `hermes-host rotate-key`."""

import json
import re
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from hermesctl.base import files, process, typed
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.contract import layout
from hermesctl.contract.key_places import Place, is_by_ssh
from hermesctl.hermes import agent, host_name, lock, ssh_keys
from hermesctl.hermes.agent import Agent
from hermesctl.services import key_trials
from hermesctl.services.backup import snapshots, ssh_key, state, take
from hermesctl.services.git import forge

_DAY = 86400


def main(step: str) -> None:
    """Do one step, and print its result for the workstation. The step `try` reads the places from stdin."""
    hosted = agent.require_root()
    if step == "try":
        places = typed.load(list[Place], json.load(sys.stdin), "places")
        report: Data = {"backup_failure": _back_up(hosted), "places": _tried(hosted, places)}
    else:
        if step != "show":
            _rotate(hosted, even_if_recent=step == "again")
        known, key = ssh_keys.read(), ssh_keys.in_use(hosted)
        if key in ("", *known.retired):
            raise Failure(
                host_name.filled_in("The agent's SSH key is retired or gone.\nRun: hermes-host rotate-key HOST")
            )
        report = {"key": key, "retired": known.retired, "used": known.used}
    print(json.dumps(report))


def _rotate(hosted: Agent, *, even_if_recent: bool) -> None:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    if lock.is_held():
        raise Failure(f"Refused: {lock.holder()}.\nTry again when that has ended.")
    with files.locked(layout.CONVERGE_LOCK):
        known, key = ssh_keys.read(), ssh_keys.in_use(hosted)
        if known.used == [key] and abs(time.time() - known.rotated_at) < _DAY and not even_if_recent:
            refusal = (
                f"Refused: the agent's SSH key is new since {state.when(known.rotated_at)}, and each place that has "
                "learnt it would have to learn another. To make another all the same, add --yes.\n"
                "To see the key, and who accepts it, run: hermes-host rotate-key HOST --check"
            )
            raise Failure(host_name.filled_in(refusal))
        with hosted.acting():
            beside = ssh_keys.public(ssh_keys.content(hosted.ssh_key.with_suffix(".pub")))
        # First, so that after a kill the audit fails, and `up` or this command goes on.
        ssh_keys.retire([*known.used, key, beside])
        ssh_keys.put(hosted)
        # Nobody but root can enter these homes.
        for folder in layout.BACKUP_WORK.glob(f"replaced-*/{layout.HOME.name}/.ssh"):
            if folder.resolve() == folder:
                ssh_keys.remove_retired(folder)
        ssh_keys.Known([ssh_keys.in_use(hosted)], ssh_keys.read().retired, int(time.time())).keep()


def _back_up(hosted: Agent) -> str | None:
    """Have a snapshot with the new key, as a new container learns of the rotation from it. Return why none has."""
    if not (state.settings() and (known := ssh_keys.read()).retired):
        return None
    try:
        with files.locked(layout.BACKUP_LOCK):
            restic = take.repository(is_urgent=True)
            since = [each for each in snapshots.listed(restic) if each.at >= known.rotated_at]
            if all(ssh_key.is_before_a_rotation(each, []) for each in since):
                take.backup(hosted, snapshots.NEW_KEY, restic)
    except Failure as failure:
        return str(failure)
    return None


def _tried(hosted: Agent, declared: list[Place]) -> list[Data]:
    def trial(place: Place) -> Data:
        server = re.split(r"(?<!/)/(?!/)" if "://" in place.address else ":", place.address)[0]
        answer = of_servers.get(server) or key_trials.ask(hosted, place, key_trials.ROOTS_SETTINGS, old_keys)
        if answer.is_of_the_server:  # each failed login brings a ban nearer
            of_servers[server] = answer
        if place == forge.declared(hosted):
            answer = forge.keep(hosted, answer)
        found = {"declared": place in declared, "key": answer.verdict, "old_key": answer.old, "said": answer.said}
        return asdict(place) | found

    of_servers = dict[str, key_trials.Answer]()
    retired = ssh_keys.read().retired
    with tempfile.TemporaryDirectory(dir=layout.RUN) as scratch:
        Path(scratch).chmod(0o755)
        old_keys = [Path(scratch, f"{number}.pub") for number in range(len(retired))]
        for path, key in zip(old_keys, reversed(retired), strict=True):
            files.write(path, f"{key}\n", 0o644)
        with hosted.acting():
            known = {each.address for each in declared}
            others = {each.address: each for each in _clones(hosted) if each.address not in known}
            return list(map(trial, [*declared, *others.values()]))


def _clones(hosted: Agent) -> Iterator[Place]:
    """Yield the SSH remotes of the clones in the home, down to three folders deep."""
    for config in (path for depth in (1, 2, 3) for path in sorted(layout.HOME.glob("*/" * depth + ".git/config"))):
        if config.is_file():
            command = ["git", "config", f"--file={config}", "--get-regexp", r"^remote\..*url$"]
            urls = (
                line.partition(" ")[2] for line in process.attempt(command, env=hosted.environment()).stdout.split("\n")
            )
            yield from (
                Place(f"~/{config.parents[1].relative_to(layout.HOME)}", url, "read") for url in urls if is_by_ssh(url)
            )
