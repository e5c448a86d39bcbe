"""The time zone."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from hermesctl.audit.effective.facet import Difference, Facet
from hermesctl.base import references
from hermesctl.base.files import Data
from hermesctl.contract.findings import Finding, finding

if TYPE_CHECKING:
    from hermesctl.audit.context import AuditContext


class _Timezone(Facet):
    name, finding_id = "timezone", "effect.timezone"

    def spelled_out(self, context: "AuditContext") -> Data:
        zone = context.as_declared.get("timezone")
        return {"timezone": references.filled(str(zone), context.variables).strip()} if zone else {}

    def title(self, item: str) -> str:
        return "The time zone of cron jobs"

    def words(self, value: Any) -> str:
        return str(value or "the host's clock")

    def judge(self, context: "AuditContext", difference: Difference) -> Iterator[Finding]:
        fix = "Remove HERMES_TIMEZONE, which outranks the setting." if "HERMES_TIMEZONE" in context.variables else None
        yield finding(self.finding_id, self.both_sides(difference), fix, about="", warns=not difference.declared)


FACET = _Timezone()
