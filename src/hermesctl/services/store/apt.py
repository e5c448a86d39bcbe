"""Debian packages. What we brought in is removed again once nothing declares or needs it."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from hermesctl.base import files, process
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.base.run import Run
from hermesctl.contract import layout

_APT = ["apt-get", "--quiet", "--yes", "--option=DPkg::Lock::Timeout=300", "--option=Acquire::Retries=3"]
_UNATTENDED = {"DEBIAN_FRONTEND": "noninteractive"}


def ensure(owner: str, wanted: list[str], run: Run, *, keep_config: bool = False) -> None:
    """Install one task's packages. Tasks share a ledger, as two of them may need the same package."""
    ledger_file = layout.STATE / "packages.json"
    ledger: Data = {"wanted": {}, "ours": []} | files.read_record(ledger_file)
    before, wanted = set(_installed().values()), list(dict.fromkeys(wanted))
    previous = set(ledger["wanted"].get(owner, ()))
    ledger["wanted"][owner] = wanted

    if missing := [name for name in wanted if name not in _installed() and run.change(f"install {name}")]:
        if not run.has_fresh_apt_lists:
            _apt("update", "--error-on=any")
            run.has_fresh_apt_lists = True
        _finish_an_interrupted_run()
        install = ["install", "--no-install-recommends", "--no-remove", *missing]
        # Noted first, so that a kill half-way leaves nothing that we forgot having brought in.
        ledger["ours"] = sorted({*ledger["ours"], *(_simulate("Inst", *install) - before)})
        files.write_record(ledger_file, ledger | {"wanted": ledger["wanted"] | {owner: sorted({*previous, *wanted})}})
        _apt(*install)
        _apt("clean")
        if absent := ", ".join(name for name in missing if name not in _installed()):
            raise Failure(f"apt reports success, but has installed nothing that is or provides {absent}.")

    needed = _packages_behind(name for names in ledger["wanted"].values() for name in names)
    unwanted = sorted((_packages_behind(previous) - needed) & set(ledger["ours"]))
    if dropped := [name for name in unwanted if run.change(f"remove {name}, unless another package needs it")]:
        process.output(["apt-mark", "manual", *sorted(needed)])
        process.output(["apt-mark", "auto", *dropped])
        unused = _simulate("Remv", "autoremove", "--option=APT::AutoRemove::SuggestsImportant=false")
        unused &= set(ledger["ours"])
        if unused:
            _apt("remove" if keep_config else "purge", *sorted(unused))
        ledger["ours"] = sorted(set(ledger["ours"]) - unused)
    run.keep(ledger_file, ledger)


@cache  # every task of an audit asks
def _installed() -> dict[str, str]:
    """The installed package behind each name. dnsutils, for one, is a name that no package has."""
    listing = process.output(["dpkg-query", "--show", "--showformat=${db:Status-Status} ${Package} ${Provides}\n"])
    rows = re.findall(r"^installed (\S+) (.*)$", listing, re.MULTILINE)
    provided = {name: package for package, names in rows for name in re.findall(r"(?:^|, )([^\s,]+)", names)}
    return provided | {package: package for package, _ in rows}


def _packages_behind(names: Iterable[str]) -> set[str]:
    return {_installed()[name] for name in names if name in _installed()}


def _finish_an_interrupted_run() -> None:
    """apt refuses to start until dpkg has tried, and dpkg cannot mend a package that it was unpacking."""
    with suppress(Failure):
        process.output(["dpkg", "--configure", "--pending"], env=_UNATTENDED)
    listing = process.output(["dpkg-query", "--show", "--showformat=${Status} ${Package}\n"])
    if re.search(r" (half-\S+|unpacked) ", listing):
        damaged = re.findall(r"^install (?:reinstreq \S+|ok half-installed) (\S+)$", listing, re.MULTILINE)
        _apt("install", "--reinstall", "--fix-broken", "--no-install-recommends", "--no-remove", *damaged)


def _apt(*arguments: str) -> str:
    _installed.cache_clear()
    return process.output([*_APT, *arguments], env=_UNATTENDED)


def _simulate(action: str, *arguments: str) -> set[str]:
    return set(re.findall(rf"^{action} ([^\s:]+)", _apt("--simulate", *arguments), re.MULTILINE))
