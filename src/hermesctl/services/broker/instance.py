"""The user, the files and the unit of a broker."""

import os
import pwd
import shutil
import stat
from pathlib import Path

from hermesctl.base import files, process, typed
from hermesctl.base.errors import Failure
from hermesctl.base.run import Run
from hermesctl.broker import settings
from hermesctl.contract import layout
from hermesctl.contract.desired import Broker
from hermesctl.services.broker import authority, redirects


def user() -> pwd.struct_passwd | None:
    try:
        return pwd.getpwnam(layout.BROKER_USER)
    except KeyError:
        return None


def ensure_the_user(run: Run) -> None:
    if not user() and run.change("create the broker's user"):
        home = ("--home-dir", str(layout.BROKER_STATE), "--no-create-home")
        process.output(["useradd", "--system", "--user-group", *home, "--shell=/usr/sbin/nologin", layout.BROKER_USER])
    found, account = layout.BROKER_STATE.exists() and layout.BROKER_STATE.stat(), user()
    is_its_own = found and account and (found.st_uid, stat.S_IMODE(found.st_mode)) == (account.pw_uid, 0o700)
    if not is_its_own and run.change(f"make {layout.BROKER_STATE} the broker's alone") and account:
        layout.BROKER_STATE.mkdir(mode=0o700, exist_ok=True)
        layout.BROKER_STATE.chmod(0o700)
        os.chown(layout.BROKER_STATE, account.pw_uid, account.pw_gid)


def planned(instance: str, declared: Broker, keys: dict[str, str], build: Path, unit: str) -> settings.Settings:
    ca = authority.file_in(settings.folder_of(instance), declared)
    library = build / f"lib/{layout.DEBIANS_PYTHON_SITE.parent.name}/site-packages"
    loaded = [library, ca, authority.certificate_in(ca), unit, layout.LIBRARY.resolve()]
    loaded += sorted(layout.LOCAL_CAS.glob(layout.OUR_CAS))
    return settings.Settings(
        declared=declared, keys=keys, library=str(library), authority=str(ca), loaded=files.digest(loaded)
    )


def ensure_the_ca(instance: str, declared: Broker, run: Run) -> None:
    ca = authority.file_in(settings.folder_of(instance), declared)
    if not authority.certificate_in(ca) and run.change("make the broker's CA for the hosts that have a key"):
        _write(ca, authority.make(declared))


def write(instance: str, wanted: settings.Settings) -> None:
    path = settings.file_of(instance)
    _make(path.parent)
    files.write_record(path, typed.dump(wanted), 0o640, _group())
    for earlier in set(path.parent.glob("ca-*.pem")) - {Path(wanted.authority)}:
        earlier.unlink()


def check_the_permissions(instance: str, run: Run) -> None:
    folder = settings.folder_of(instance)
    if user():
        run.permissions(folder, 0o750, _group())
        for path in sorted(folder.glob("*")):
            run.permissions(path, 0o640, _group())


def _write(path: Path, text: str) -> None:
    _make(path.parent)
    files.write(path, text, 0o640, _group())


def _make(folder: Path) -> None:
    folder.mkdir(mode=0o750, exist_ok=True)
    os.chown(folder, 0, _group())


def _group() -> int:
    return pwd.getpwnam(layout.BROKER_USER).pw_gid


def status(instance: str) -> dict[str, str]:
    """Return the unit's state. Its StatusText is the digest of what the running broker has loaded."""
    shown = process.output(["systemctl", "show", "--property=ActiveState,UnitFileState,StatusText,NRestarts", instance])
    return dict(line.split("=", 1) for line in shown.splitlines())


def restart(instance: str) -> None:
    process.output(["systemctl", "daemon-reload"])
    if process.attempt(["systemctl", "restart", instance]).returncode:
        said = process.attempt(["journalctl", "--output=cat", "--lines=3", f"_SYSTEMD_UNIT={instance}.service"]).stdout
        raise Failure(f"The broker does not start. {said.strip()}\nSee, on the host: journalctl -u {instance}")


def remove(instance: str, unit_file: Path) -> None:
    """Take away the rules first, so that no connection is led to nowhere, and the keys last."""
    if (table := redirects.table_of(instance)).last_loaded():
        table.load("")
    process.attempt(["systemctl", "disable", "--now", instance])
    process.attempt(["systemctl", "reset-failed", instance])
    unit_file.unlink(missing_ok=True)
    process.output(["systemctl", "daemon-reload"])
    shutil.rmtree(settings.folder_of(instance), ignore_errors=True)
