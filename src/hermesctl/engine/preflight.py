"""A first look, before anything changes. It runs on a bare host, so it imports only the standard library."""

import platform
import pwd
import shlex
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from hermesctl import resources
from hermesctl.base import files
from hermesctl.base.errors import Failure
from hermesctl.base.run import Note, Run
from hermesctl.contract import layout, tasks
from hermesctl.hermes import applied, damage, records
from hermesctl.services.gateway import running


def is_fresh() -> bool:
    return not records.is_installed()


def account() -> dict[str, str] | None:
    """The agent's user, in the terms of ansible.builtin.user. None if it or its home is missing."""
    with suppress(KeyError):
        found = pwd.getpwnam(layout.USER)
        if Path(found.pw_dir).is_dir():
            return {"name": found.pw_name, "comment": found.pw_gecos, "home": found.pw_dir, "shell": found.pw_shell}
    return None


def require_a_fit_host() -> None:
    system = platform.freedesktop_os_release()
    if (system["ID"], system.get("VERSION_ID")) != ("debian", "13"):
        raise Failure(f"This host runs {system['PRETTY_NAME']}. hermes-host needs Debian 13.")
    if not Path("/run/systemd/system").is_dir():
        raise Failure("This host was not booted with systemd, which runs the gateway.")
    if files.is_sound(layout.RESTORE_JOURNAL):
        raise Failure("A restore is running on this host, or was cut short.\nTo finish it: hermes-host restore HOST")
    if advice := list(_in_the_way(is_fresh=is_fresh() and not applied.has_a_gateway())):
        raise Failure(
            "\n".join(["Another Hermes is here, so nothing was changed. See docs/moving-in.md. As root:", *advice])
        )


def mend_the_records(run: Run) -> None:
    """Mend the damaged records before a task reads one. Root's come first, as they say which libraries we need."""
    damage.mend(run)
    if not run.check:
        applied.migrate()
    _restore_our_libraries(run)
    with suppress(Failure, OSError, ImportError):  # as on a bare host. On any other, the audit says what is left
        from hermesctl.hermes import agent

        damage.mend_the_ledgers(agent.hosted(), run)


def _restore_our_libraries(run: Run) -> None:
    """The task that shuts people out needs them, and comes before the role that installs them."""
    if not (find_spec("yaml") and find_spec("dotenv")) and (base := applied.read("packages.base")):
        resources.apply(base, run)


def settled(secrets: dict[str, str], *, is_by_ssh: bool, among: list[str] | None = None) -> dict[str, list[Note]]:
    """By digest, the tasks on record that would change nothing, with their notes. Each saves a round trip."""
    found = {}
    for key in applied.on_record():
        with suppress(Exception):  # whatever it is, the task meets it again in its turn, and says so
            task = applied.read(key)
            if task and not task.always_goes_to_the_host and (among is None or task.digest in among):
                look = Run(check=True, secrets={name: secrets[name] for name in task.secrets()}, is_by_ssh=is_by_ssh)
                resources.apply(task, look)
                if not (look.changes or look.has_stale_records or look.rights_will_change or _has_more_to_do(task)):
                    found[task.digest] = look.notes
    return found


def _has_more_to_do(task: tasks.Task) -> bool:
    if not isinstance(task, tasks.Gateway):
        return False
    from hermesctl.resources import gateway

    return gateway.has_work_that_no_check_shows()


def _in_the_way(*, is_fresh: bool) -> Iterator[str]:
    """Two gateways take each other's messages, and spend each other's refresh tokens."""
    accounts = pwd.getpwall()
    for account in accounts:
        for path in running.unit_files([Path(account.pw_dir)]):
            if path.parent != layout.UNITS:
                yield f"  systemctl --user -M {account.pw_name}@ disable --now {_retire(path)}"
    for path in running.unit_files([]):
        if is_fresh or path.name != layout.UNIT:
            yield f"  systemctl disable --now {_retire(path)}"
    for gateway in running.gateways():
        if is_fresh or layout.UNIT not in Path(f"/proc/{gateway.pid}/cgroup").read_text():
            yield f"  kill {gateway.pid}  # a gateway, if it still runs"
    if not is_fresh:
        return
    own = next((account for account in accounts if account.pw_name == layout.USER), None)
    if own and own.pw_dir != str(layout.HOME):
        yield f"  usermod --move-home --home {layout.HOME} {layout.USER}"
    elif not (layout.HERMES_HOME / "config.yaml").exists():
        homes = {Path(account.pw_dir, ".hermes") for account in accounts}
        for home in sorted(home for home in homes if (home / "config.yaml").exists())[:1]:
            yield "" if own else f"  useradd --create-home {layout.USER}"
            yield f"  mv -T {shlex.quote(str(home))} {layout.HERMES_HOME}; chown -R {layout.USER}: {layout.HERMES_HOME}"
    if any(layout.MANAGED.glob("*")):
        yield f"  mv {layout.MANAGED} {layout.MANAGED}.old  # and declare what it holds"


def _retire(unit: Path) -> str:
    return f"{shlex.quote(unit.name)}; rm {shlex.quote(str(unit))}"
