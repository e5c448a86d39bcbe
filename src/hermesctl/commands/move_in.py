"""The host's side of `hermes-host move-in`."""

import subprocess
from dataclasses import replace
from pathlib import Path

from hermesctl.base import files, process
from hermesctl.base.errors import Failure
from hermesctl.contract import layout
from hermesctl.engine import replace_home
from hermesctl.hermes.agent import Agent, DamagedJobs
from hermesctl.services.backup import contents, fetch, work
from hermesctl.services.restore import old_home

_INCOMING = ".moving-in"


def main(size: int, *, backs_up: bool = True) -> None:
    """Move in the old home, which arrives on stdin as a tar archive of that size."""
    with replace_home.locked() as hosted:
        if journal := replace_home.unfinished(hosted):
            print(replace_home.FINISHES)
        else:
            journal = replace_home.Journal(done="Moved in.")
            with replace_home.staging(hosted, journal, backs_up=backs_up) as folder:
                work.require_room(size, "the old home")
                _receive(hosted, work.for_the_agent(hosted, folder / layout.HOME.name) / _INCOMING)
                replace_home.exchange(
                    hosted, folder, journal, ["."], lambda: old_home.lay_over(hosted, layout.HOME / _INCOMING)
                )
        replace_home.finish(hosted, journal)


def _receive(hosted: Agent, old: Path) -> None:
    as_agent: files.Data = {"user": hosted.user.pw_uid, "group": hosted.user.pw_gid, "extra_groups": [], "umask": 0o077}
    with hosted.acting():
        old.mkdir(mode=0o700)
    unpacked = subprocess.run(
        ["tar", "-xf", "-"], cwd=old, capture_output=True, text=True, errors="replace", **as_agent
    )
    with hosted.acting():
        for path in [path for path in old.glob("*.db") if not path.stat().st_size]:  # it must not replace one in use
            path.unlink()
        if (old / "auth.json").exists() and not files.read_json(old / "auth.json"):
            raise Failure("The old home's auth.json is damaged.\nMend it or move it away, on the old machine.")
        try:
            replace(hosted, home=old).cron_jobs()
        except (DamagedJobs, RecursionError):
            raise Failure(
                "The old home's cron/jobs.json is damaged.\nMend it or move it away, on the old machine."
            ) from None
        arrived = sum(path.stat().st_size for path in old.rglob("*") if path.is_file())
        databases = [path for path in old.rglob("*") if contents.is_database(path)]
    if unpacked.returncode or not arrived:
        raise Failure(f"The old home did not arrive whole. {process.last_lines(unpacked.stderr, 2)}")
    try:
        has_a_history = (old / "state.db").exists()
        if damaged := fetch.prove(hosted, old, databases):  # SQLite also takes in each -wal file
            raise Failure(f"SQLite finds fault with {damaged[0]}.\nMove it away, on the old machine.")
    except fetch.TooNew as failure:
        raise Failure(
            f"{failure}\nRun `hermes --version` on the old machine, set that as hermes_version, and run: hermes-host up"
        ) from None
    except Failure as failure:
        raise Failure(f"The old home is damaged. {str(failure).replace(f'~/{_INCOMING}/', '')}") from None
    with hosted.acting():
        if not has_a_history:  # Hermes has just made an empty one
            for path in old.glob("state.db*"):
                path.unlink()
        for path in (Path(f"{path}{side}") for path in databases for side in contents.SIDE_FILES):
            path.unlink(missing_ok=True)
