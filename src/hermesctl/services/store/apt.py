"""Debian packages. What we brought in is removed again once nothing declares or needs it."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import cache

from hermesctl.base import files, log, process, record
from hermesctl.base.errors import Failure
from hermesctl.base.run import Run
from hermesctl.contract import layout

_APT = [
    *("apt-get", "--quiet", "--yes", "--option=DPkg::Lock::Timeout=300", "--option=Acquire::Retries=3"),
    # With a terminal dpkg gets a session of its own, and builds in ours may then not give way to it.
    "--option=Dpkg::Use-Pty=false",
]
_INSTALL = ("install", "--no-install-recommends", "--no-remove")
_UNATTENDED = {"DEBIAN_FRONTEND": "noninteractive"}


@dataclass
class _Ledger:
    wanted: dict[str, list[str]] = field(default_factory=dict)  # by task
    ours: list[str] = field(default_factory=list)  # the packages that we have brought in


def ensure(owner: str, wanted: list[str], run: Run, *, keep_config: bool = False) -> None:
    """Install one task's packages. Tasks share a ledger, as two of them may need the same package."""
    previous, wanted = set(_ledger().wanted.get(owner, ())), list(dict.fromkeys(wanted))
    install({owner: wanted}, run)
    ledger = _ledger()
    ledger.wanted[owner] = wanted

    needed = _packages_behind(name for names in ledger.wanted.values() for name in names)
    unwanted = sorted((_packages_behind(previous) - needed) & set(ledger.ours))
    if dropped := [name for name in unwanted if run.change(f"remove {name}, unless another package needs it")]:
        process.output(["apt-mark", "manual", *sorted(needed)])
        process.output(["apt-mark", "auto", *dropped])
        plan = _apt("--simulate", "autoremove", "--option=APT::AutoRemove::SuggestsImportant=false")
        unused = set(re.findall(r"^Remv ([^\s:]+)", plan, re.MULTILINE)) & set(ledger.ours)
        if unused:
            _apt("remove" if keep_config else "purge", *sorted(unused))
        ledger.ours = sorted(set(ledger.ours) - unused)
    run.keep(layout.PACKAGE_LEDGER, asdict(ledger))


def install(by_owner: dict[str, list[str]], run: Run, *, is_for_good: bool = False) -> None:
    """Install for several tasks at once, and remove nothing. What stays for good needs no plan, which is slow."""
    wanted = dict.fromkeys(name for names in by_owner.values() for name in names)
    if not (missing := [name for name in wanted if name not in _installed() and run.change(f"install {name}")]):
        return
    ledger = _ledger()
    _refresh_the_lists(run)
    _finish_an_interrupted_run()
    # Noted first, so that a kill half-way leaves nothing that we forgot having brought in.
    if not (is_for_good or set(missing) <= set(ledger.ours)):  # or `downloading` has noted them
        # --simulate would also act out the order of the steps, which takes ten times as long.
        ledger.ours = sorted({*ledger.ours, *_new_in(_apt("--print-uris", *_INSTALL, *missing))})
    ledger.wanted |= {owner: sorted({*ledger.wanted.get(owner, ()), *by_owner[owner]}) for owner in by_owner}
    files.write_record(layout.PACKAGE_LEDGER, asdict(ledger))
    _apt(*_INSTALL, *missing)
    for path in layout.APT_DOWNLOADS.glob("*.deb"):  # `apt-get clean` would also drop its index, which is slow to build
        path.unlink()
    if absent := ", ".join(name for name in missing if name not in _installed()):
        raise Failure(f"apt reports success, but has installed nothing that is or provides {absent}.")


@contextmanager
def downloading(names: list[str], run: Run) -> Iterator[None]:
    """Fetch these while the block installs others. What is still missing then, the install fetches."""
    if not (missing := [name for name in dict.fromkeys(names) if name not in _installed()]):
        yield
        return
    _refresh_the_lists(run)
    place = layout.APT_DOWNLOADS.with_name("hermes-host")  # the block's apt locks and empties the usual folder
    (place / "partial").mkdir(parents=True, exist_ok=True)
    apart = ["--download-only", "--option=Debug::NoLocking=1", f"--option=Dir::Cache::archives={place}"]
    download = process.start([*_APT, *_INSTALL, *apart, *missing], env={**os.environ, "LC_ALL": "C.UTF-8"})
    try:
        yield
    finally:
        plan, ledger = download.result().stdout, _ledger()
        ledger.ours = sorted({*ledger.ours, *_new_in(plan)})
        files.write_record(layout.PACKAGE_LEDGER, asdict(ledger))
        for path in place.glob("*.deb"):
            shutil.move(path, layout.APT_DOWNLOADS / path.name)
        shutil.rmtree(place)


def brought_in() -> list[str]:
    """Return the listed packages that the host did not have before, without what they need."""
    ledger = _ledger()
    return sorted({name for names in ledger.wanted.values() for name in names} & set(ledger.ours))


def _refresh_the_lists(run: Run) -> None:
    if not run.has_fresh_apt_lists:
        # Without the long descriptions, which are a third of the work. Those that are there stay.
        _apt("update", "--error-on=any", "--option=Acquire::Languages=none", "--option=APT::Get::List-Cleanup=false")
        run.has_fresh_apt_lists = True


def _ledger() -> _Ledger:
    return record.load(_Ledger, layout.PACKAGE_LEDGER)


@cache  # every task of an audit asks
def _installed() -> dict[str, str]:
    """Return the installed package behind each name. dnsutils, for one, is a name that no package has."""
    listing = process.output(["dpkg-query", "--show", "--showformat=${db:Status-Status} ${Package} ${Provides}\n"])
    rows = re.findall(r"^installed (\S+) (.*)$", listing, re.MULTILINE)
    provided = {name: package for package, names in rows for name in re.findall(r"(?:^|, )([^\s,]+)", names)}
    return provided | {package: package for package, _ in rows}


def _packages_behind(names: Iterable[str]) -> set[str]:
    return {_installed()[name] for name in names if name in _installed()}


def _finish_an_interrupted_run() -> None:
    """Let dpkg finish, as apt refuses to start until then, and reinstall what dpkg was unpacking."""
    with log.ignoring(Failure):
        process.output(["dpkg", "--configure", "--pending"], env=_UNATTENDED)
    listing = process.output(["dpkg-query", "--show", "--showformat=${Status} ${Package}\n"])
    if re.search(r" (half-\S+|unpacked) ", listing):
        damaged = re.findall(r"^install (?:reinstreq \S+|ok half-installed) (\S+)$", listing, re.MULTILINE)
        _apt(*_INSTALL, "--reinstall", "--fix-broken", *damaged)


def _apt(*arguments: str) -> str:
    _installed.cache_clear()
    return process.output([*_APT, *arguments], env=_UNATTENDED)


def _new_in(plan: str) -> set[str]:
    new = re.findall(r"^The following NEW packages will be installed:\n((?:  .*\n)+)", plan, re.MULTILINE)
    return {name.partition(":")[0] for name in "".join(new).split()}
