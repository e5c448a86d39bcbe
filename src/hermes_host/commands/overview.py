"""Asking every host at once, for `status`, `usage` and `audit`."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

from hermes_host.commands import remote
from hermes_host.inventory import connection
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

    return [
        {"host": host.name, "container": container(host), "healthy": False, **answer}
        for host, answer in zip(hosts, _ask_all(hosts, ["hermesctl", "run-status"]), strict=True)
    ]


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
    answers = _ask_all(hosts, ["hermesctl", "usage", "--json", f"--days={days}"])
    return [{"host": host.name, **answer} for host, answer in zip(hosts, answers, strict=True)]


def usage_tables(entries: list[Data]) -> str:
    return "\n\n".join(f"{each['host']}\n{each.get('error') or reports.usage(each)}" for each in entries)


def audit(hosts: list[Host], *, deep: bool) -> list[Data]:
    answers = _ask_all(hosts, ["hermesctl", "audit", "--json", *(["--deep"] if deep else [])])
    return [
        {
            "host": host.name,
            "findings": answer.get("findings") or [asdict(finding("audit.incomplete", answer["error"]))],
        }
        for host, answer in zip(hosts, answers, strict=True)
    ]


def audit_table(entries: list[Data]) -> str:
    rows = []
    for entry in entries:
        notable = [each for each in entry["findings"] if each["severity"] != "info"]
        for each in notable:
            first, *more = (each["message"] + f"\nFix: {each['fix']}" * bool(each["fix"])).split("\n")
            rows += [[entry["host"], each["severity"], each["id"], first], *(["", "", "", line] for line in more)]
        rows += [] if notable else [[entry["host"], "ok", "", ""]]
    return table.render(("HOST", "RESULT", "FINDING", "MESSAGE AND FIX"), rows)


def _ask_all(hosts: list[Host], words: Sequence[str]) -> list[Data]:
    """Each host's JSON, or an `error`."""

    def command(host: Host) -> list[str] | Failure:
        try:
            return connection.ssh_command(host, cluster.leased_address, words, connection.UNATTENDED)
        except Failure as failure:
            return failure

    def ask(command: list[str] | Failure) -> Data:
        try:
            if isinstance(command, Failure):
                raise command
            result = process.attempt(command, cwd=".", timeout=600)
            answer: Data = json.loads(result.stdout)
        except Failure as failure:
            return {"error": str(failure)}
        except ValueError:
            return {
                "error": remote.explain(result.returncode, result.stderr)
                or process.last_lines(result.stderr, 1)
                or "no answer"
            }
        return {name: value for name, value in answer.items() if name != "schema"}

    commands = [command(host) for host in hosts]  # here, as Ansible's templating is not for threads
    with ThreadPoolExecutor(16) as pool:
        return list(pool.map(ask, commands))
