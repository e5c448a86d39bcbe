"""`hermesctl`. Each command imports what it needs when it runs."""

import argparse
import json
import os
from dataclasses import asdict
from pathlib import Path

from hermesctl.base import files, redact, table
from hermesctl.base.errors import Failure
from hermesctl.contract import billing, postures
from hermesctl.contract.desired import Gateway
from hermesctl.hermes import agent

_EXAMPLES = """\
examples:
  hermesctl status
  hermesctl usage --days 30
  hermesctl audit --deep
  HERMES_HOME=~/.hermes hermesctl audit --posture guests     for a Hermes that you installed yourself
  hermesctl backup --list
  hermesctl sync ~/hermes-config
"""


def main(arguments: list[str]) -> int:
    options = _parser().parse_args(arguments)
    return int(options.run(options) or 0)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="hermesctl",
        description="Look after the Hermes agent on this host.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    status = commands.add_parser("status", help="say why the bot is silent, if it is; exit 1 if anything fails")
    status.add_argument("--json", action="store_true", help="print JSON")
    status.set_defaults(run=_status)
    usage = commands.add_parser("usage", help="show tokens and dollars by day, model and source")
    usage.add_argument("--days", type=_days, default=7, metavar="N", help="how many, with today (default: 7)")
    usage.add_argument("--json", action="store_true", help="print JSON")
    usage.set_defaults(run=_usage)
    audit = commands.add_parser("audit", help="say what is really in effect; exit 1 if anything fails")
    audit.add_argument("--posture", choices=postures.NAMES, help="what to expect (default: as declared)")
    audit.add_argument("--deep", action="store_true", help="also call each model and start each MCP server")
    audit.add_argument("--json", action="store_true", help="print JSON")
    audit.set_defaults(run=_audit)
    approve = commands.add_parser("approve", help="accept what the audit reports as undeclared, as it is now")
    approve.add_argument("names", metavar="NAME", nargs="*", help="as the audit names it (default: all)")
    approve.set_defaults(run=_approve)
    sync = commands.add_parser("sync", help="commit, merge and push the agent's brain; silent on success")
    sync.add_argument(
        "folder", metavar="DIR", nargs="?", type=Path, help="default: the repository that holds its skills"
    )
    sync.set_defaults(run=_sync)
    backup = commands.add_parser("backup", help="back the agent up now; the first backup of a week is also checked")
    instead = backup.add_mutually_exclusive_group()
    instead.add_argument("--list", action="store_true", help="only list the snapshots")
    instead.add_argument(
        "--check", action="store_true", help="only restore the newest to a scratch folder, and test it"
    )
    backup.add_argument("--json", action="store_true", help="print JSON")
    backup.set_defaults(run=_backup)
    restore = commands.add_parser("restore", help="replace the agent's home with a snapshot, and keep the old one")
    restore.add_argument("snapshot", metavar="SNAPSHOT", nargs="?", help="default: the one that `backup --list` marks")
    restore.add_argument("-y", "--yes", action="store_true", help="do not ask")
    restore.set_defaults(run=_restore)

    # What our units and the workstation call. Without help, they stay out of the list.
    for name, run in {
        "gateway": _run_gateway,
        "egress": _run_egress,
        "swamp": _run_swamp,
        "dashboard": _run_dashboard,
        "dashboard-line": _run_dashboard_line,
        "watch": _run_watch,
        "check": _run_check,
        "backup": _run_backup,
        "restart": _run_restart,
        "way-back": _run_way_back,
        "status": _run_status,
    }.items():
        commands.add_parser(f"run-{name}").set_defaults(run=run)
    logs = commands.add_parser("run-logs")
    logs.add_argument("--since")
    logs.add_argument("--follow", action="store_true")
    logs.add_argument("--json", action="store_true")
    logs.set_defaults(run=_run_logs)
    login = commands.add_parser("run-login")
    login.add_argument("provider")
    login.add_argument("--model")
    login.set_defaults(run=_run_login)
    asked = commands.add_parser("run-restore")
    asked.add_argument("step", choices=("show", "do"))
    asked.add_argument("snapshot", nargs="?")
    asked.set_defaults(run=_run_restore)
    move_in = commands.add_parser("run-move-in")
    move_in.add_argument("size", type=int)
    move_in.set_defaults(run=_run_move_in)
    for each in (restore, asked, move_in):
        each.add_argument("--without-backup", action="store_true", help="do not back up the present home first")
    rollback = commands.add_parser("run-rollback")
    rollback.add_argument("step", choices=("show", "prepare", "end"))
    rollback.set_defaults(run=_run_rollback)
    job = commands.add_parser("run-job")
    job.add_argument("name")
    job.set_defaults(run=_run_job)
    return parser


def _days(written: str) -> int:
    if not (written.isdecimal() and 1 <= int(written) <= billing.KEPT_DAYS):
        raise argparse.ArgumentTypeError(f"must be a whole number from 1 to {billing.KEPT_DAYS}")
    return int(written)


def _status(options: argparse.Namespace) -> int:
    from hermesctl.commands import status
    from hermesctl.contract import reports

    if not agent.find().is_hosted:
        raise Failure("This Hermes has no declaration, so nothing watches it.\nUse: hermesctl audit")
    report = status.read()
    if options.json:
        print(json.dumps({"schema": files.SCHEMA, **report}))
    else:
        print(table.render(("HERMES", "GATEWAY", "CHAT", "MODEL"), [reports.summary(report)]))
        print("", *reports.details(report), sep="\n")
    return int(not report["healthy"])


def _usage(options: argparse.Namespace) -> None:
    from hermesctl.contract import reports
    from hermesctl.hermes import spend
    from hermesctl.services.usage import ledger

    ledger.sample(found := agent.find())
    periods = spend.as_json() if found.is_hosted else {}
    report = redact.data({"usage": ledger.by_day(found, options.days), "spend": periods}, found.secrets())
    print(json.dumps({"schema": files.SCHEMA, **report}) if options.json else reports.usage(report))


def _audit(options: argparse.Namespace) -> int:
    from hermesctl import audit
    from hermesctl.hermes import undo_log
    from hermesctl.services.monitor import audits

    checks = audit.DEEP if options.deep else audit.CHECKS
    findings = audit.run(found := agent.find(), options.posture, checks, may_reuse=not options.deep)
    if found.is_hosted and os.geteuid() == 0 and not (options.deep or options.posture or undo_log.is_changing()):
        audits.keep(findings)  # it is the timer's audit, so what has been mended clears at once
    failing = audit.failures(findings)
    if options.json:
        print(json.dumps({"schema": files.SCHEMA, "findings": [asdict(each) for each in findings]}))
    else:
        print(*findings, f"The audit fails, on {len(failing)} of these." if failing else "The audit passes.", sep="\n")
    return int(bool(failing))


def _approve(options: argparse.Namespace) -> None:
    from hermesctl.audit import context, undeclared

    found = agent.find()
    if not found.is_hosted or os.geteuid() != 0:
        raise Failure("Only root can approve, and only on a host that has a declaration.")
    approved = undeclared.approve(context.AuditContext(found, None, ["release"]), options.names)
    print("\n".join(f"Approved: {redact.printable(name)}" for name in approved) or "There is nothing undeclared.")


def _sync(options: argparse.Namespace) -> None:
    from hermesctl.services.git import post_merge, sync, working_copy

    found = agent.find()
    with found.acting():
        changed = sync.run(found, options.folder.absolute() if options.folder else working_copy.brain_of(found))
        for remark in post_merge.remarks(found, changed):
            print(remark)


def _backup(options: argparse.Namespace) -> None:
    from hermesctl.commands import backup

    backup.main(only_lists=options.list, only_checks=options.check, as_json=options.json)


def _restore(options: argparse.Namespace) -> None:
    from hermesctl.commands import restore

    restore.main(options.snapshot, is_confirmed=options.yes, backs_up=not options.without_backup)


def _run_backup(_: argparse.Namespace) -> None:
    from hermesctl.commands import backup

    backup.on_schedule()


def _run_restore(options: argparse.Namespace) -> None:
    from hermesctl.commands import restore

    if options.step == "show":
        restore.show(options.snapshot)
    else:
        restore.main(options.snapshot, is_confirmed=True, is_shown=True, backs_up=not options.without_backup)


def _run_move_in(options: argparse.Namespace) -> None:
    from hermesctl.commands import move_in

    move_in.main(options.size, backs_up=not options.without_backup)


def _run_rollback(options: argparse.Namespace) -> None:
    from hermesctl.commands import rollback

    rollback.main(options.step)


def _run_job(options: argparse.Namespace) -> None:
    from hermesctl.services.git import jobs

    hosted = agent.hosted()
    with hosted.acting():
        print(redact.for_chat(jobs.run(hosted, options.name)), end="")


def _run_gateway(_: argparse.Namespace) -> None:
    from hermesctl.engine import verify
    from hermesctl.services.gateway import launch

    launch.main(verify.require_a_closed_gate)


def _run_egress(_: argparse.Namespace) -> None:
    from hermesctl.services import egress

    allowed = agent.hosted().declared.required(Gateway).egress
    egress.load("" if allowed is None else egress.rules(allowed))


def _run_swamp(_: argparse.Namespace) -> None:
    from hermesctl.services import swamp

    swamp.serve(agent.hosted())


def _run_dashboard(_: argparse.Namespace) -> None:
    from hermesctl.services import dashboard

    dashboard.serve(agent.hosted())


def _run_dashboard_line(_: argparse.Namespace) -> None:
    from hermesctl.services import dashboard

    dashboard.relay()


def _run_watch(_: argparse.Namespace) -> None:
    from hermesctl.commands import scheduled_audit

    scheduled_audit.main()


def _run_check(_: argparse.Namespace) -> None:
    from hermesctl.commands import monitor

    monitor.main()


def _run_restart(_: argparse.Namespace) -> None:
    from hermesctl.commands import restart

    restart.main()


def _run_logs(options: argparse.Namespace) -> None:
    from hermesctl.commands import logs

    logs.main(options.since, follow=options.follow, as_json=options.json)


def _run_login(options: argparse.Namespace) -> None:
    from hermesctl.commands import login

    login.main(options.provider, options.model)


def _run_way_back(_: argparse.Namespace) -> None:
    from hermesctl.engine import rollback

    rollback.watch()


def _run_status(_: argparse.Namespace) -> None:
    from hermesctl.commands import status

    print(json.dumps({"schema": files.SCHEMA, **status.read()}))
