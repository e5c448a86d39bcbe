"""The reference page of the findings."""

from collections.abc import Mapping

from hermesctl.contract.findings import ALSO_OF_THE_MONITOR, OF_THE_AUDIT, OF_THE_MONITOR

_AUDIT = """\
# Audit findings

<!-- Generated from hermesctl.contract.findings by `scripts/reference`. -->

These are all the findings of [the audit](audit.md). A `fail` makes it exit 1. Where a finding's severity depends on the
case, its meaning says so.
"""
_MONITOR = f"""
## Findings of each minute

[The monitor](alerts.md) and `status` give these. Each raises an alert. A `fail` makes `status` exit 1, and all but an
`info` stop the heartbeat. They also give these findings of the audit:
{", ".join(f"`{name}`" for name in ALSO_OF_THE_MONITOR)}.
"""


def page() -> str:
    def table(catalogue: Mapping[str, tuple[str, str, str]]) -> str:
        rows = "".join(f"| `{name}` | {' | '.join(entry)} |\n" for name, entry in catalogue.items())
        return f"\n| Id | Severity | Meaning | Usual fix |\n|---|---|---|---|\n{rows}"

    return _AUDIT + table(OF_THE_AUDIT) + _MONITOR + table(OF_THE_MONITOR)
