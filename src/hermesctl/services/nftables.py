"""A table of ours in nftables, and whether the kernel still has it as it was loaded."""

import re
from collections.abc import Iterable
from pathlib import Path

from hermesctl.base import files, process, record
from hermesctl.base.errors import Failure
from hermesctl.contract import layout

_NFT = "/usr/sbin/nft"


class Table:
    def __init__(self, stem: str, setting: str) -> None:
        """Our drop-in for nftables.service loads each table again whose stem begins with `egress`."""
        self.name, self._stem, self._setting = f"inet hermes_host_{stem}", stem, setting
        self._anew = f"table {self.name}\ndelete table {self.name}\n"

    def load(self, text: str, elements: Iterable[str] = ()) -> None:
        """Replace the rules in one transaction, so that there is no moment without any. Empty text removes them."""
        script = self._anew + text + "".join(f"add element {self.name} {each}\n" for each in elements)
        result = process.attempt([_NFT, "--file", "-"], stdin=script)
        if result.returncode:
            raise Failure(f"{self._setting}: nftables refuses the rules: {process.last_lines(result.stderr, 3)}")
        files.write(self._file("nft"), script, 0o644)
        files.write_record(self._file("json"), {"rules": text, "listing": self._listing()})

    def last_loaded(self) -> str:
        return record.value(str, self._file("json"), "rules") or ""

    def is_loaded(self, text: str) -> bool:
        is_in_force = files.read_record(self._file("json")) == {"rules": text, "listing": self._listing()}
        return is_in_force and re.sub(r"add element .*\n", "", files.read_text(self._file("nft"))) == self._anew + text

    def _file(self, ending: str) -> Path:
        return layout.RUN / f"hermes-host-{self._stem}.{ending}"

    def _listing(self) -> str:
        """Return the chains as the kernel has them. The sets are left out, as traffic changes them."""
        listing = process.attempt([_NFT, "list", "table", *self.name.split()]).stdout
        return re.sub(r"(?ms)^\tset .*?^\t}\n", "", listing)
