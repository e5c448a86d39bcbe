"""Debian packages. What we brought in is removed again once nothing declares or needs it."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from hermesctl import files, layout, process
from hermesctl.errors import Failure
from hermesctl.files import Data
from hermesctl.steps import Run

_APT = ["apt-get", "--quiet", "--yes", "--option=DPkg::Lock::Timeout=300", "--option=Acquire::Retries=3"]
_UNATTENDED = {"DEBIAN_FRONTEND": "noninteractive"}


def ensure(part: str, wanted: list[str], run: Run) -> None:
    """Install one part's packages. Parts share a ledger, as two of them may need the same package."""
    ledger_file = layout.STATE / "packages.json"
    ledger: Data = {"wanted": {}, "ours": []} | files.read_record(ledger_file)
    before = _installed()
    previous = set(ledger["wanted"].get(part, ()))
    ledger["wanted"][part] = wanted
    needed = {name for names in ledger["wanted"].values() for name in names}

    def real(names: Iterable[str]) -> set[str]:
        return {ledger.get("virtual", {}).get(name, name) for name in names}

    missing = [name for name in wanted if not real([name]) <= before]

    if missing and run.change(f"install {', '.join(missing)}"):
        _apt("update", "--error-on=any")
        _finish_an_interrupted_run()
        install = ["install", "--no-install-recommends", "--no-remove", *missing]
        # Noted first, so that a kill half-way leaves nothing that we forgot having brought in.
        ledger["ours"] = sorted({*ledger["ours"], *(_simulate("Inst", *install) - before)})
        files.write_record(ledger_file, ledger | {"wanted": ledger["wanted"] | {part: sorted({*previous, *wanted})}})
        _apt(*install)
        _apt("clean")
        ledger["virtual"] = ledger.get("virtual", {}) | {name: _provider(name) for name in set(missing) - _installed()}
    dropped = sorted((real(previous) - real(needed)) & set(ledger["ours"]) & before)
    if dropped and run.change(f"remove {', '.join(dropped)}, unless another package needs it"):
        process.output(["apt-mark", "manual", *sorted(real(needed) & _installed())])
        process.output(["apt-mark", "auto", *dropped])
        unused = _simulate("Remv", "autoremove", "--option=APT::AutoRemove::SuggestsImportant=false")
        unused &= set(ledger["ours"])
        if unused:
            _apt("purge", *sorted(unused))
        ledger["ours"] = sorted(set(ledger["ours"]) - unused)
    if not run.check:
        files.write_record(ledger_file, ledger)


@cache  # every step of an audit asks
def _installed() -> set[str]:
    listing = process.output(["dpkg-query", "--show", "--showformat=${db:Status-Status} ${Package}\n"])
    return set(re.findall(r"^installed (\S+)$", listing, re.MULTILINE))


def _finish_an_interrupted_run() -> None:
    """apt refuses to start until dpkg has tried, and dpkg cannot mend a package that it was unpacking."""
    with suppress(Failure):
        process.output(["dpkg", "--configure", "--pending"], env=_UNATTENDED)
    listing = process.output(["dpkg-query", "--show", "--showformat=${Status} ${Package}\n"])
    if re.search(r" (half-\S+|unpacked) ", listing):
        damaged = re.findall(r"^install (?:reinstreq \S+|ok half-installed) (\S+)$", listing, re.MULTILINE)
        _apt("install", "--reinstall", "--fix-broken", "--no-install-recommends", "--no-remove", *damaged)


def _provider(virtual: str) -> str:
    """The package that apt installed for a name such as dnsutils, which no package has."""
    listing = process.output(["dpkg-query", "--show", "--showformat=${db:Status-Status} ${Package} ${Provides}\n"])
    for state, package, *provided in (line.replace(",", " ").split() for line in listing.splitlines()):
        if state == "installed" and virtual in provided:
            return package
    raise Failure(f"apt reports success, but has installed nothing that is or provides {virtual}. Check the name.")


def _apt(*arguments: str) -> str:
    _installed.cache_clear()
    return process.output([*_APT, *arguments], env=_UNATTENDED)


def _simulate(action: str, *arguments: str) -> set[str]:
    return set(re.findall(rf"^{action} ([^\s:]+)", _apt("--simulate", *arguments), re.MULTILINE))
