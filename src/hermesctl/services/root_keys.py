"""Root's authorized_keys. The declared keys are added, those that were declared once are removed, and others stay."""

from collections.abc import Callable
from pathlib import Path

from hermesctl.base import files, process, record
from hermesctl.base.errors import Failure
from hermesctl.base.run import Run
from hermesctl.contract import layout

_LEDGER = "root-keys.json"


def converge(declared: list[str], former: list[str], run: Run, may_be_in_use: Callable[[str], bool]) -> None:
    """Bring the file in line. `may_be_in_use` is asked, by fingerprint, of each key that is about to go."""
    wanted = {_blob(key): key for key in declared}
    ever = {*(record.value(list[str], layout.STATE / _LEDGER, "keys") or ()), *map(_blob, former), *wanted}
    run.keep(layout.STATE / _LEDGER, {"keys": sorted(ever)})  # first, so that no key is ever added and not noted

    revoked = ever - wanted.keys()
    in_use = {
        path: _edit(path, keys, revoked, run, may_be_in_use) for path, keys in zip(_files(), (wanted, {}), strict=True)
    }
    for path, lines in in_use.items():
        if lines:
            raise Failure(
                f"lxc.ssh_keys: no longer has {_fingerprint(lines[0])}, and this run may have logged in with that key, "
                "so root keeps it.\nRun again with a key that is declared, or put that key back. "
                f"Or delete its line from {path} yourself."
            )


def fingerprints(declared: list[str]) -> set[str]:
    """Return those of the keys that root has, and of those that a converge adds."""
    lines = [line for path in _files() for line in _lines(path)]
    return set(filter(None, map(_fingerprint, [*lines, *declared])))


def _files() -> tuple[Path, Path]:
    """Return the files that sshd reads by default."""
    return layout.ROOTS_KEYS, layout.ROOTS_KEYS.with_name("authorized_keys2")


def _lines(path: Path) -> list[str]:
    text = files.read_bytes(path).decode(errors="surrogateescape") if path.exists() else ""
    return text.removesuffix("\n").split("\n") if text else []


def _edit(
    path: Path, wanted: dict[str, str], revoked: set[str], run: Run, may_be_in_use: Callable[[str], bool]
) -> list[str]:
    """Add and remove keys in one file. Return the lines that are revoked and have to stay."""
    lines = _lines(path)
    matching = [line for line in lines if _words(line) & revoked]
    in_use = [line for line in matching if (fingerprint := _fingerprint(line)) and may_be_in_use(fingerprint)]
    removed = [line for line in matching if line not in in_use]
    added = [key for blob, key in wanted.items() if not any(blob in _words(line) for line in lines)]
    verbs = [verb for verb, keys in (("add keys to", added), ("remove keys from", removed)) if keys]
    if verbs and run.change(f"{' and '.join(verbs)} {path}", _shown(removed), _shown(added)):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        after = "".join(f"{line}\n" for line in (*lines, *added) if line not in removed)
        files.write(path, after.encode(errors="surrogateescape"))
    return in_use


def _blob(key: str) -> str:
    """Return the key itself, without its type and its comment."""
    return key.split()[1]


def _words(line: str) -> set[str]:
    return set() if line.lstrip().startswith("#") else set(line.split())


def _fingerprint(line: str) -> str:
    """Return the key's fingerprint, or nothing for a line that lets nobody in."""
    listed = process.attempt(["ssh-keygen", "-l", "-f", "-"], stdin=line.encode(errors="replace").decode())
    return "" if listed.returncode else listed.stdout.split()[1]


def _shown(lines: list[str]) -> str:
    """Return keys for a diff, which cuts long lines. The comment tells a person most, so the key is shortened."""
    short = (" ".join(word if len(word) < 60 else f"...{word[-12:]}" for word in line.split()) for line in lines)
    return "".join(f"{line}\n" for line in short).encode(errors="replace").decode()
