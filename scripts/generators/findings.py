"""The reference page of the findings."""

from collections.abc import Mapping

from hermesctl.contract.findings import OF_THE_AUDIT, OF_THE_CHECK

_AUDIT = """\
# Audit findings

<!-- Generated from hermesctl.contract.findings by `scripts/reference`. -->

These are all the findings of [the audit](audit.md). A `fail` makes it exit 1. Where a finding's severity depends on the
case, its meaning says so.
"""
_CHECK = """
## Findings of each minute

[The minute's check](alerts.md) and `status` give these, and also `gateway.down`, `gateway.disconnected`,
`gateway.duplicate`, `dashboard.down` and `disk.space`. Each is told. A `fail` makes `status` exit 1, and all but an
`info` hold back the heartbeat.
"""


def page() -> str:
    def table(catalogue: Mapping[str, tuple[str, str, str]]) -> str:
        rows = "".join(f"| `{name}` | {' | '.join(entry)} |\n" for name, entry in catalogue.items())
        return f"\n| Id | Severity | Meaning | Usual fix |\n|---|---|---|---|\n{rows}"

    return _AUDIT + table(OF_THE_AUDIT) + _CHECK + table(OF_THE_CHECK)
