"""Asking every host at once, for `status`, `usage` and `audit`."""

import json
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from hermes_host.commands import remote
from hermes_host.inventory.host import Host
from hermes_host.proxmox import cluster
from hermesctl.base import process, table
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.contract import reports
from hermesctl.contract.findings import finding


def status(hosts: list[Host]) -> list[Data]:
    guests, unknown = {}, "not asked"
    if cluster.is_configured() and any(host.lxc for host in hosts):
        try:
            guests, unknown = cluster.connect(hosts).guests(), "missing"
        except Failure as failure:
            unknown = f"unknown ({str(failure).partition('. ')[0]})"

    def container(host: Host) -> Data | None:
        if (lxc := host.lxc) is None:
            return None
        return {"node": lxc.node, "vmid": lxc.vmid, "state": guests.get(lxc.vmid, {}).get("status", unknown)}

    answers = _ask_all(hosts, ["run-status"], lambda answer: (reports.summary(answer), reports.details(answer)))
    return [{"host": host.name, "container": container(host), "healthy": False, **answers[host.name]} for host in hosts]


def status_table(entries: list[Data], *, in_detail: bool) -> str:
    def row(entry: Data) -> list[str]:
        container = "{node}/{vmid} {state}".format_map(entry["container"]) if entry["container"] else "-"
        if "error" in entry:
            return [entry["host"], container, "-", "unknown", "-", "-"]
        return [entry["host"], container, *reports.summary(entry)]

    lines = [table.render(("HOST", "CONTAINER", "HERMES", "GATEWAY", "CHAT", "MODEL"), map(row, entries))]
    for entry in entries:
        if "error" in entry:
            lines += ["", f"{entry['host']} cannot be asked: {entry['error']}"]
        elif more := reports.details(entry) if in_detail else reports.findings(entry):
            lines += ["", entry["host"], *more]
    return "\n".join(lines)


def usage(hosts: list[Host], days: int) -> list[Data]:
    answers = _ask_all(hosts, ["usage", "--json", f"--days={days}"], reports.usage)
    return [{"host": name, **answer} for name, answer in answers.items()]


def usage_tables(entries: list[Data]) -> str:
    return "\n\n".join(f"{each['host']}\n{each.get('error') or reports.usage(each)}" for each in entries)


def audit(hosts: list[Host], *, deep: bool) -> list[Data]:
    answers = _ask_all(hosts, ["audit", "--json", *(["--deep"] if deep else [])], _audit_rows)
    return [
        {"host": name, "findings": answer.get("findings") or [finding("audit.incomplete", answer["error"]).as_json()]}
        for name, answer in answers.items()
    ]


def audit_table(entries: list[Data]) -> str:
    rows = [row for entry in entries for row in _audit_rows(entry, entry["host"])]
    return table.render(("HOST", "RESULT", "FINDING", "MESSAGE AND FIX"), rows)


def _audit_rows(answer: Data, host: str = "") -> list[list[str]]:
    shown = [each for each in answer["findings"] if each["severity"] != "info" or each["id"] == "agent.stopped"]
    rows = [] if shown else [[host, "ok", "", ""]]
    for each in (*shown, *(each for each in answer["findings"] if each["id"] == "broker.readable")):
        first, *more = (each["message"] + (f"\nFix: {each['fix']}" if each["fix"] else "")).split("\n")
        rows += [[host, each["severity"], each["id"], first], *(["", "", "", line] for line in more)]
    return rows


def _ask_all(hosts: list[Host], words: Sequence[str], shown: Callable[[Data], object]) -> dict[str, Data]:
    """Return each host's JSON, or an `error`. `shown` tells whether another version's answer can be read."""
    answers: dict[str, Data] = {host.name: {} for host in hosts}
    commands = {}
    for host in hosts:  # before the threads start, as Ansible's templating is not for them
        try:
            commands[host.name] = remote.command(host, words)
        except Failure as failure:
            answers[host.name] = {"error": str(failure)}

    def ask(name: str) -> Data:
        try:
            result = process.attempt(commands[name], cwd=".", timeout=600)
        except Failure as failure:
            return {"error": str(failure)}
        is_other_version, said = remote.read_errors(result.stderr)
        try:
            answer: Data = json.loads(result.stdout)
            if is_other_version:
                shown(answer)
                remote.warn_of_the_version(name)
        except (ValueError, KeyError, TypeError):
            reason = process.last_lines(said, 1)
            if is_other_version:
                reason = f"{reason}\nNote: {remote.OTHER_VERSION}" if reason else remote.OTHER_VERSION
            return {"error": remote.explain(result.returncode, said) or reason or "no answer"}
        return {key: value for key, value in answer.items() if key != "schema"}

    with ThreadPoolExecutor(16) as pool:
        return answers | dict(zip(commands, pool.map(ask, commands), strict=True))
