"""`hermesctl`. Each command imports what it needs when it runs, to start fast."""

import argparse
import json
import os
import pkgutil
from pathlib import Path
from typing import Any

from hermesctl.base import files, redact
from hermesctl.base.errors import Failure
from hermesctl.base.versions import __version__
from hermesctl.contract import billing, postures
from hermesctl.hermes import agent, migrations

_EXAMPLES = """\
examples:
  hermesctl status
  hermesctl usage --days 30
  hermesctl actions --since 12h
  hermesctl audit --deep
  HERMES_HOME=~/.hermes hermesctl audit --posture guests     for a Hermes that you installed yourself
  hermesctl backup --list
  hermesctl sync ~/hermes-config
"""


# What our units and the workstation call. Without help, they stay out of the list.
_HIDDEN = {
    "run-backup": "commands.backup:on_schedule",
    "run-broker": "broker.serve:main",
    "run-broker-rules": "services.broker.redirects:load",
    "run-dashboard": "services.dashboard:serve",
    "run-dashboard-line": "services.dashboard:relay",
    "run-egress": "services.egress:load_as_declared",
    "run-export": "commands.export:main",
    "run-gateway": "commands.cli:_run_gateway",
    "run-job": "commands.cli:_run_job",
    "run-login": "commands.login:main",
    "run-logs": "commands.logs:main",
    "run-monitor": "commands.monitor:main",
    "run-move-in": "commands.move_in:main",
    "run-restart": "commands.restart:main",
    "run-restore": "commands.restore:for_the_workstation",
    "run-retire": "commands.retire:main",
    "run-rollback": "commands.rollback:main",
    "run-rotate-key": "commands.rotate_key:main",
    "run-scheduled-audit": "commands.scheduled_audit:main",
    "run-start-servers": "services.mcp_servers:start_ahead",
    "run-status": "commands.status:for_the_workstation",
    "run-swamp": "services.swamp:serve",
    "run-undo": "engine.rollback:watch",
}


def main(arguments: list[str]) -> int:
    command = [migrations.RENAMED_COMMANDS.get(name, name) for name in arguments[:1]]
    options = vars(_parser().parse_args([*command, *arguments[1:]]))
    return int(pkgutil.resolve_name(f"hermesctl.{options.pop('function')}")(**options) or 0)


def _parser() -> argparse.ArgumentParser:
    """Return the parser. Each command names its function, which gets the options as keyword arguments."""
    parser = argparse.ArgumentParser(
        prog="hermesctl",
        description="Look after the Hermes agent on this host.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"hermesctl {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(name: str, function: str, **more: Any) -> argparse.ArgumentParser:
        command: argparse.ArgumentParser = commands.add_parser(name, **more)
        command.set_defaults(function=function)
        return command

    status = add("status", "commands.status:main", help="say why the bot is silent, if it is; exit 1 if anything fails")
    usage = add("usage", "commands.cli:_usage", help="show tokens and dollars by day, model and source")
    usage.add_argument("--days", type=_days, default=7, metavar="N", help="how many, with today (default: 7)")
    actions = add("actions", "commands.actions:main", help="show what the agent did, turn by turn")
    actions.add_argument("--since", metavar="TIME", help="such as 2h, 08:30 or yesterday (default: the last 24 hours)")
    actions.add_argument("--tool", metavar="NAME", help="show only the calls of this tool")
    actions.add_argument("-f", "--follow", action="store_true", help="go on showing new actions")
    actions.add_argument("--for-the-workstation", dest="is_piped", action="store_true", help=argparse.SUPPRESS)
    audit = add("audit", "commands.cli:_audit", help="say what is really in effect; exit 1 if anything fails")
    audit.add_argument("--posture", choices=postures.NAMES, help="what to expect (default: as declared)")
    audit.add_argument(
        "--deep", action="store_true", help="also try each model and MCP server, and find leaked secrets"
    )
    approve = add("approve", "commands.cli:_approve", help="accept what the audit reports as undeclared, as it is now")
    approve.add_argument("names", metavar="NAME", nargs="*", help="as the audit names it (default: all)")
    add("stop", "commands.stop:stop", help="end the agent, its jobs and its tools at once, until `start`")
    add("start", "commands.stop:start", help="start a stopped agent, and see it connect")
    sync = add("sync", "commands.cli:_sync", help="commit, merge and push the agent's brain; silent on success")
    sync.add_argument(
        "folder", metavar="DIR", nargs="?", type=Path, help="default: the repository that holds its skills"
    )
    backup = add(
        "backup", "commands.backup:main", help="back the agent up now; the first backup of a week is also checked"
    )
    instead = backup.add_mutually_exclusive_group()
    instead.add_argument("--list", dest="only_lists", action="store_true", help="only list the snapshots")
    instead.add_argument(
        "--check",
        dest="only_checks",
        action="store_true",
        help="only restore the newest to a scratch folder, and test it",
    )
    restore = add(
        "restore", "commands.restore:main", help="replace the agent's home with a snapshot, and keep the old one"
    )
    restore.add_argument("wanted", metavar="SNAPSHOT", nargs="?", help="default: the one that `backup --list` marks")
    restore.add_argument("-y", "--yes", dest="is_confirmed", action="store_true", help="do not ask")

    hidden = {name: add(name, function) for name, function in _HIDDEN.items()}
    for name in ("run-broker", "run-broker-rules"):
        hidden[name].add_argument("instance")
    hidden["run-job"].add_argument("name")
    hidden["run-login"].add_argument("provider")
    hidden["run-login"].add_argument("--model")
    hidden["run-logs"].add_argument("--since")
    hidden["run-logs"].add_argument("--follow", action="store_true")
    hidden["run-move-in"].add_argument("size", type=int)
    hidden["run-restore"].add_argument("step", choices=("show", "do"))
    hidden["run-restore"].add_argument("wanted", nargs="?")
    hidden["run-retire"].add_argument("step", choices=("save", "finish"))
    hidden["run-retire"].add_argument("name")
    hidden["run-retire"].add_argument("--container", dest="is_destroyed", action="store_true")
    hidden["run-retire"].add_argument("--by-ssh", dest="is_by_ssh", action="store_true")
    hidden["run-rollback"].add_argument("step", choices=("show", "prepare", "end"))
    hidden["run-rotate-key"].add_argument("step", choices=("show", "make", "again", "try"))
    hidden["run-start-servers"].add_argument("run_id")
    for each in (status, usage, actions, audit, backup, hidden["run-logs"]):
        each.add_argument("--json", dest="as_json", action="store_true", help="print JSON")
    for each in (restore, hidden["run-restore"], hidden["run-move-in"], hidden["run-retire"]):
        each.add_argument(
            "--without-backup", dest="backs_up", action="store_false", help="do not back up the present home first"
        )
    return parser


def _days(written: str) -> int:
    if not (written.isdecimal() and 1 <= int(written) <= billing.KEPT_DAYS):
        raise argparse.ArgumentTypeError(f"must be a whole number from 1 to {billing.KEPT_DAYS}")
    return int(written)


def _usage(days: int, *, as_json: bool) -> None:
    from hermesctl.contract import reports
    from hermesctl.hermes import spend
    from hermesctl.services.usage import ledger

    ledger.sample(found := agent.find())
    periods = spend.as_json() if found.is_hosted else {}
    report = redact.data({"usage": ledger.by_day(found, days), "spend": periods}, found.secrets())
    print(json.dumps({"schema": files.SCHEMA, **report}) if as_json else reports.usage(report))


def _audit(posture: str | None, *, deep: bool, as_json: bool) -> int:
    from hermesctl import audit
    from hermesctl.hermes import undo_log
    from hermesctl.services.monitor import audits

    checks = audit.DEEP if deep else audit.CHECKS
    state: files.Data = {}
    findings = audit.run(found := agent.find(), posture, checks, may_reuse=not deep, state=state if as_json else None)
    if found.is_hosted and os.geteuid() == 0 and not (posture or undo_log.is_changing()):
        if deep:
            audits.keep_the_servers(found, findings)
        else:
            audits.keep(findings)  # it is the timer's audit, so what has been mended clears at once
    failing = audit.failures(findings)
    if as_json:
        listed = [each.as_json() for each in findings]
        print(json.dumps({"schema": files.SCHEMA, "findings": listed, "effective": state}))
    else:
        print(*findings, f"The audit fails, on {len(failing)} of these." if failing else "The audit passes.", sep="\n")
    return int(bool(failing))


def _approve(names: list[str]) -> None:
    from hermesctl.audit import context, undeclared

    found = agent.find()
    if not found.is_hosted or os.geteuid() != 0:
        raise Failure("Only root can approve, and only on a host that has a declaration.")
    approved = undeclared.approve(context.AuditContext(found, None, ["release"]), names)
    print("\n".join(f"Approved: {redact.printable(name)}" for name in approved) or "There is nothing undeclared.")


def _sync(folder: Path | None) -> None:
    from hermesctl.services.git import jobs, sync, working_copy

    found = agent.find()
    with found.acting():
        changed = sync.run(found, folder.absolute() if folder else working_copy.brain_of(found))
        for remark in jobs.remarks(found, changed):
            print(remark)


def _run_job(name: str) -> None:
    from hermesctl.services.git import jobs

    hosted = agent.hosted()
    with hosted.acting():
        print(redact.for_chat(jobs.run(hosted, name)), end="")


def _run_gateway() -> None:
    from hermesctl.engine import verify
    from hermesctl.services.gateway import launch

    launch.main(verify.require_a_closed_gate)
