"""A host's status and usage as text. The host and the workstation print the same JSON in the same way."""

from hermesctl.base import table
from hermesctl.base.files import Data
from hermesctl.base.redact import printable
from hermesctl.contract.billing import PERIODS, dollars
from hermesctl.contract.findings import Finding

NOT_COUNTED = "Not counted: calls that fail, paid tools such as search and, without the broker, probes and OpenCode."
_USAGE_COLUMNS = ("DAY", "MODEL", "BILLING", "SOURCE", "CALLS", "TOKENS IN", "OUT", "COST")
_BAR = 20


def summary(status: Data) -> list[str]:
    """Return the cells for the release, the gateway, the chat and the model."""
    chat = ", ".join(f"{name} {state}" for name, state in status["platforms"].items())
    fallback = status["fallback"]
    model = f"{fallback['model']} ({fallback['text']})" if fallback else status["model"]
    if count := len(status.get("chats", ())):  # an earlier hermesctl does not send them
        model += f", but {count} {'chat is' if count == 1 else 'chats are'} pinned"
    return [status["version"], status["gateway"], chat or "-", model]


def findings(status: Data) -> list[str]:
    return [str(Finding(**each)) for each in status["findings"]]


def details(status: Data) -> list[str]:
    def when(entry: Data | None, more: str = "") -> str:
        if not entry:
            return "none"
        return f"{entry['at'][:19].replace('T', ' ')}, {_span(entry['seconds_ago'])} ago{more.format_map(entry)}"

    turn = status["last_turn"]
    outcome = "answered by {model}" if turn and turn["answered"] else "unanswered"
    running = [
        f"for {_span(each['seconds_ago'])} on {each['source']}, with {each['model']}" for each in status["running"]
    ]
    rows = {
        "Last message in": when(status["last_in"], ", on {platform}"),
        "Last reply out": when(status["last_out"], ", on {platform}"),
        "Running turn": "; ".join(running) or "none",
        "Last turn": when(turn, ", on {source}, " + outcome),
        "Last refused": when(status["last_refused"], ", the user {user} on {platform}"),
        "Last sync": when(status["last_sync"]),
        "Last backup": when(status["last_backup"]),
        "Last restored": when(status["last_restored"], ", by a check or a restore"),
        "Last audit": when(status["last_audit"]),
        "Spent": _spent(status["spend"]),
    }
    lines = [f"{name + ':':17}{printable(text)}" for name, text in rows.items()]
    lines += findings(status) or ["Nothing fails."]
    if warnings := status.get("audit_warnings"):
        lines.append(f"The audit warns of {', '.join(warnings)}. To read why: hermes-host audit")
    return lines


def usage(report: Data) -> str:
    rows = report["usage"]
    if not rows:
        return "No call to a model was counted in these days."
    in_dollars = any(row["usd"] for row in rows)
    sizes = [(row["usd"] or 0) if in_dollars else row["input_tokens"] + row["output_tokens"] for row in rows]
    total = {
        name: sum(row[name] for row in rows) for name in ("calls", "input_tokens", "output_tokens", "unpriced_calls")
    }
    priced = [row["usd"] for row in rows if row["usd"] is not None]
    total["usd"] = sum(priced) if priced else None

    def figures(row: Data) -> list[str]:
        cost = [dollars(row["usd"])] if row["usd"] is not None else []
        cost += ["unknown"] if row["unpriced_calls"] or not cost else []
        return [*(f"{row[name]:,}" for name in ("calls", "input_tokens", "output_tokens")), " + ".join(cost)]

    def cells(row: Data, size: float) -> list[str]:
        model = f"{row['model']} on {row['provider']}"
        bar = "#" * max(1, round(_BAR * size / max(sizes))) if size > 0 else ""
        return [row["day"], model, row["billing"], row["source"], *figures(row), bar]

    heading = [*_USAGE_COLUMNS, "DOLLARS" if in_dollars else "TOKENS"]
    text = table.render(heading, [*map(cells, rows, sizes), ["Total", "", "", "", *figures(total), ""]])
    spent = f"Spent: {_spent(report['spend'])}.\n" if report["spend"] else ""
    return f"{text}\n{spent}{NOT_COUNTED}"


def _spent(periods: Data) -> str:
    parts = [
        f"{dollars(each['usd'])}{' of ' + dollars(each['cap']) if each['cap'] else ''} {PERIODS[name]}"
        for name, each in periods.items()
    ]
    return f"{', '.join(parts)}, at known prices" if parts else "not counted yet"


def _span(seconds: int) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size} {unit}"
    return f"{max(seconds, 0)} s"
