"""Finding the records that are damaged or missing, and mending them."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from hermesctl.base import files, tree
from hermesctl.base.files import Data
from hermesctl.base.run import Run
from hermesctl.contract import layout, tasks
from hermesctl.contract.desired import Config, Gateway
from hermesctl.contract.findings import Finding, finding, some
from hermesctl.hermes import applied, declared, records, spend
from hermesctl.hermes.agent import Agent


def findings(hosted: Agent) -> Iterator[Finding]:
    with hosted.acting():
        in_the_home = _damaged_ledgers(hosted)
    if damaged := sorted({*_damaged_records(), *_marked(), *_lost(), *in_the_home}):
        yield finding("record.damaged", f"Damaged or missing: {some(map(str, damaged))}.")


def mend(run: Run) -> None:
    """Put each of root's records back from its backup copy. One without a sound copy goes, for its task to write."""
    for path in records.listed():
        with suppress(PermissionError):  # a check without root's rights
            _mend(path, run)
    clear_the_marks(run)


def clear_the_marks(run: Run) -> None:
    for path in _marked():
        if run.change(f"clear the alert about {path}, which has been written anew"):
            Path(f"{path}{files.DAMAGED}").unlink()


def mend_the_ledgers(hosted: Agent, run: Run) -> None:
    """Rebuild the ledgers in the agent's home from root's records, or what is no longer declared would stay."""
    with hosted.acting():
        for path in _damaged_ledgers(hosted):
            ledger = _rebuilt(hosted, path)
            if run.change(f"{'rebuild' if ledger else 'remove the damaged'} {path}"):
                with hosted.editing():
                    path.unlink(missing_ok=True)
                    if ledger:
                        files.write_record(path, ledger)


def _mend(path: Path, run: Run) -> None:
    copy = files.backup_copy(path)
    if files.is_sound(path):
        if _damaged_copy(path):
            run.change(f"write the damaged {copy} anew")
        if copy and not run.check:  # it may be missing
            _copy(path, copy)
    elif copy and files.is_sound(copy):
        if run.change(f"restore {path} from its backup copy"):
            _copy(copy, path)
    elif files.has_record(path) and run.change(f"remove {path}, which is damaged and has no sound backup copy"):
        files.remove_record(path)


def _copy(source: Path, target: Path) -> None:
    def described(path: Path) -> tuple[bytes, int, int]:
        return files.read_bytes(path), path.stat().st_mode & 0o777, path.stat().st_gid

    with suppress(FileNotFoundError):
        if described(source) == described(target):
            return
    files.write(target, *described(source))


def _damaged_records() -> Iterator[Path]:
    for path in records.listed():
        with suppress(PermissionError):  # the agent cannot read root's secrets
            if files.is_damaged(path):
                yield path
            elif copy := _damaged_copy(path):
                yield copy
    if spend.is_the_ledger_damaged():
        yield layout.USAGE_LEDGER


def _damaged_copy(path: Path) -> Path | None:
    copy = files.backup_copy(path)
    return copy if copy and copy.exists() and files.is_damaged(copy) else None


def _marked() -> list[Path]:
    return sorted(path.with_suffix("") for path in layout.STATE.rglob(f"*{files.DAMAGED}"))


def _lost() -> list[Path]:
    """List what a host with a gateway cannot do without, and can no longer read anything from."""
    needed = (layout.RELEASE_RECORD, declared.file_of(Config.part), declared.file_of(Gateway.part))
    return [path for path in needed if not files.read_record(path)] if applied.has_a_gateway() else []


def _damaged_ledgers(hosted: Agent) -> list[Path]:
    owners = {"config.json": tasks.Configuration.module, "cron.json": tasks.CronJobs.module}
    required = [hosted.state_dir / name for name, key in owners.items() if files.has_record(applied.file_of(key))]
    present = [path for path in hosted.state_dir.glob("*.json") if path.is_file()]
    return sorted(path for path in {*present, *required} if not files.read_json(path))


def _rebuilt(hosted: Agent, path: Path) -> Data:
    if path.name == "config.json" and (config := hosted.declared.config()):
        return {"keys": [list(key) for key, _ in tree.leaves(config.home)]}
    if path.name == "cron.json" and (cron := hosted.declared.cron()):
        return {"jobs": sorted(cron.jobs), "scripts": sorted(cron.scripts)}
    return {}
