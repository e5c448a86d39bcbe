"""One facet of the effective state, and how it is compared with the declaration."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from hermesctl.base.files import Data
from hermesctl.contract.findings import Finding, finding

if TYPE_CHECKING:  # the context asks each facet for its request
    from hermesctl.audit.context import AuditContext


@dataclass(frozen=True)
class Difference:
    item: str
    effective: Any  # None if Hermes has no such item
    declared: Any  # None if nobody declared it


class Facet:
    """A check of the audit. A subclass has the name of its module in `bridge.rehearsal.effective`."""

    name: str
    finding_id: str

    def request(self, context: "AuditContext", *, is_baseline: bool) -> Data:
        """Return what Hermes is asked: on the real home, or for the baseline on the home of the declaration."""
        return {}

    def spelled_out(self, context: "AuditContext") -> Data:
        """Return the items that the declaration names. Hermes may skip one of them in the baseline too."""
        return {}

    def title(self, item: str) -> str:
        return item

    def words(self, value: Any) -> str:
        return "none" if value is None else str(value)

    def judge(self, context: "AuditContext", difference: Difference) -> Iterator[Finding]:
        """Yield the finding for a difference. A subclass may add the cause and the fix, or only warn."""
        yield finding(self.finding_id, self.both_sides(difference), about=difference.item)

    def both_sides(self, difference: Difference) -> str:
        effective, declared = self.words(difference.effective), self.words(difference.declared)
        return f"{self.title(difference.item)}. In effect: {effective}. Declared: {declared}."

    @property
    def part(self) -> str:
        return f"effective.{self.name}"

    @property
    def baseline_part(self) -> str:
        return f"{self.part}@declared"

    @property
    def __name__(self) -> str:
        return f"the effective {self.name}"

    def __call__(self, context: "AuditContext") -> Iterator[Finding]:
        if context.config or not context.syntax_errors:  # or Hermes runs on its defaults, which another check says
            yield from self.findings(context)

    def findings(self, context: "AuditContext") -> Iterator[Finding]:
        """Yield a finding for each item that differs. A subclass may add to them, or compare in its own way."""
        effective = context.rehearsed(self.part)
        declared = context.rehearsed(self.baseline_part) | self.spelled_out(context)
        for item in effective | declared:
            if effective.get(item) != declared.get(item):
                yield from self.judge(context, Difference(item, effective.get(item), declared.get(item)))
