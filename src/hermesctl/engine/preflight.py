"""What comes before the first resource: refusing a host that cannot be set up, and mending our own records."""

import pwd
import shlex
from collections.abc import Iterator
from pathlib import Path

from hermesctl import resources
from hermesctl.base import files, log
from hermesctl.base.errors import Failure
from hermesctl.base.run import Run
from hermesctl.contract import layout, tasks
from hermesctl.contract.exchange import Resource
from hermesctl.hermes import agent, applied, damage, host_name, records
from hermesctl.services.gateway import running


def require_a_fit_host() -> None:
    if not Path("/run/systemd/system").is_dir():
        raise Failure("This host was not booted with systemd, which runs the gateway.")
    if files.is_sound(layout.RESTORE_JOURNAL):
        raise Failure("A restore is running on this host, or was cut short.\nTo finish it: hermes-host restore HOST")
    if advice := list(_in_the_way(is_fresh=not (records.is_installed() or applied.has_a_gateway()))):
        raise Failure(
            "\n".join(["Another Hermes is here, so nothing was changed. See docs/moving-in.md. As root:", *advice])
        )


def mend_the_records(name: str, run: Run) -> None:
    """Mend the damaged records before a resource reads one."""
    with run.step("Mend the host's records") as step:
        damage.mend(step)
        with log.ignoring(Failure, OSError):  # as on a fresh host. On any other, the audit says what is left
            damage.mend_the_ledgers(agent.hosted(), step)
    if not run.check:
        host_name.keep(name)


def update_hermesctl(run: Run) -> None:
    """Install the hermesctl that is running, as the host's own commands must be able to read what it writes."""
    with run.step("Update hermesctl") as step:
        resources.apply(tasks.Program(), step)


def list_what_would_be_made(listed: list[Resource], run: Run) -> None:
    """Report the changes of a host without Hermes, where only the user and the packages can be looked at."""
    for resource in listed:
        with run.step(resource.name, resource.role) as step:
            if isinstance(task := resource.loaded, tasks.User | tasks.Packages):
                resources.apply(task, step)
            else:
                for what in task.makes():
                    step.change(what)


def _in_the_way(*, is_fresh: bool) -> Iterator[str]:
    """Yield the commands that retire another gateway, which would take our messages and spend our refresh tokens."""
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
