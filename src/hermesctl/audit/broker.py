"""What the agent can read in spite of the broker."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from hermesctl.audit.context import AuditContext
from hermesctl.base import files, log, process, redact, tree
from hermesctl.broker import settings
from hermesctl.contract import layout
from hermesctl.contract.broker import LOGIN
from hermesctl.contract.findings import Finding, finding, some
from hermesctl.hermes import brokered, file_secrets, root_secrets
from hermesctl.hermes.agent import Agent
from hermesctl.services import egress, leaks
from hermesctl.services.broker import logins, seen
from hermesctl.services.gateway import kill

_LARGEST = 1_000_000  # bytes of a file that each audit reads
_FOLDERS = (".config", ".local/share/forgejo-cli", ".hermes/hermes-host/set-aside", ".hermes/replaced-files")
_IN_HERMES_HOME = ("skills", "memories", "scripts", "cron")
_HISTORY = ("state.db", ".hermes_history", "output")  # `--deep` searches what the agent has said and done


def keys(context: AuditContext) -> Iterator[Finding]:
    """Search the places where keys are kept, and the agent's processes."""
    hosted = context.agent
    if not (hosted.is_hosted and layout.BROKER_SETTINGS.exists()):
        return
    with hosted.acting():
        readable = sorted((secrets := leaks.Secrets(hosted)).names | secrets.too_plain)
    yield finding("broker.readable", f"The agent can still read: {', '.join(readable) or 'no secret'}.")
    if os.geteuid() != 0:
        yield finding("audit.incomplete", "Only root can search for the broker's keys.", about="broker", warns=True)
        return
    real = _real_keys(hosted)
    if known := {name for key, name in real.items() if seen.is_seen(key)}:
        again = f" For the login, run: hermes-host login HOST {LOGIN}" if any(LOGIN in name for name in known) else ""
        fix = f"Rotate each key, put the new one into hermes_secrets, and run `hermes-host up`.{again}"
        yield finding("broker.seen", f"The agent has seen these, so rotate them: {some(known, 50)}.", fix)
    # As root, as a process may not read another's memory by its effective id alone.
    of_processes = [Path(f"/proc/{pid}/{part}") for pid in kill.processes(hosted) for part in ("environ", "cmdline")]
    found = list(_found(real, of_processes))
    with hosted.acting():
        found += _found(real, (path for path in _usual_places(hosted) if _size(path) <= _LARGEST))
    yield from _exposed(found)
    if egress.may_use_docker() and not ((tools := hosted.declared.toolchain()) and tools.sandbox):
        message = "The agent is in the docker group, and so can read each of the broker's keys."
        yield finding("broker.exposed", message, f"On the host, run: gpasswd -d {layout.USER} docker")


def keys_in_the_whole_home(context: AuditContext) -> Iterator[Finding]:
    if (hosted := context.agent).is_hosted and layout.BROKER_SETTINGS.exists() and os.geteuid() == 0:
        real = _real_keys(hosted)
        with hosted.acting():
            usual = {path for path in _usual_places(hosted) if _size(path) <= _LARGEST}
            found = list(_found(real, (path for path in _below(layout.HOME) if path not in usual)))
        yield from _exposed(found)


def _real_keys(hosted: Agent) -> dict[str, str]:
    """Return the name of each key, and of each token of the login in use."""
    held, named = logins.held(), {key: name for name, key in brokered.real_keys().items()}
    return named | {held[each]: f"the login to {LOGIN}" for each in logins.in_the_home(hosted) if each in held}


def _usual_places(hosted: Agent) -> Iterator[Path]:
    declared = tree.section(files.read_json(file_secrets.ledger_file()), "digests")
    yield from (layout.HOME / name for name in declared)
    for folder in (layout.HOME, hosted.home, hosted.managed_dir, layout.BROKER_SETTINGS, layout.BROKER_STATE):
        yield from (path for path in folder.glob("*") if not path.name.startswith(_HISTORY))
    of_root = root_secrets.file(root_secrets.BROKER)
    yield from filter(None, (of_root, files.backup_copy(of_root), settings.file_of(settings.LIVE)))
    for folder in (*map(layout.HOME.joinpath, _FOLDERS), *map(hosted.home.joinpath, _IN_HERMES_HOME)):
        yield from _below(folder, skipped=(".git", "node_modules", *_HISTORY))


def _below(folder: Path, skipped: Iterable[str] = ()) -> Iterator[Path]:
    for place, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in skipped]
        yield from (Path(place, name) for name in names)


def _size(path: Path) -> int:
    with log.ignoring(OSError):
        return path.stat().st_size
    return 0


def _found(real: dict[str, str], paths: Iterable[Path]) -> Iterator[tuple[str, Path]]:
    """Yield each key's name with a file that has it. A file that cannot be read has none for the agent either."""
    search = leaks.Search({form: name for key, name in real.items() for form in redact.to_look_for([key])})
    for path in paths:
        with log.ignoring(OSError, *process.GONE):
            if path.is_file():
                with path.open("rb") as stream:
                    yield from ((name, path) for name in search.within(leaks.chunks(stream)))


def _exposed(found: list[tuple[str, Path]]) -> Iterator[Finding]:
    for name in sorted({name for name, _ in found}):
        places = some({path for each, path in found if each == name}, 5)
        yield finding("broker.exposed", f"The agent can read {name} in {places}.", about=name)
