"""`hermesctl`. Each command imports what it needs when it runs."""

import argparse
import json
import os
from dataclasses import asdict
from pathlib import Path

from hermesctl.base import files, redact
from hermesctl.base.errors import Failure
from hermesctl.contract import postures
from hermesctl.contract.desired import Gateway
from hermesctl.hermes import agent

_EXAMPLES = """\
examples:
  hermesctl audit --deep
  HERMES_HOME=~/.hermes hermesctl audit --posture guests     for a Hermes that you installed yourself
  hermesctl sync ~/hermes-config
"""


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="hermesctl",
        description="Look after the Hermes agent on this host.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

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

    # What our units and the workstation call. Without help, they stay out of the list.
    for name, run in {
        "gateway": _run_gateway,
        "egress": _run_egress,
        "swamp": _run_swamp,
        "watch": _run_watch,
        "way-back": _run_way_back,
        "status": _run_status,
    }.items():
        commands.add_parser(f"run-{name}").set_defaults(run=run)
    job = commands.add_parser("run-job")
    job.add_argument("name")
    job.set_defaults(run=_run_job)

    options = parser.parse_args(arguments)
    return int(options.run(options) or 0)


def _audit(options: argparse.Namespace) -> int:
    from hermesctl import audit

    checks = audit.DEEP if options.deep else audit.CHECKS
    findings = audit.run(agent.find(), options.posture, checks, may_reuse=not options.deep)
    failing = audit.failures(findings)
    if options.json:
        print(json.dumps({"schema": files.SCHEMA, "findings": [asdict(each) for each in findings]}))
    else:
        print(*findings, f"The audit fails, on {len(failing)} of these." if failing else "The audit passes.", sep="\n")
    return int(bool(failing))


def _approve(options: argparse.Namespace) -> None:
    from hermesctl.audit import subject, undeclared

    found = agent.find()
    if not found.is_hosted or os.geteuid() != 0:
        raise Failure("Only root can approve, and only on a host that has a declaration.")
    approved = undeclared.approve(subject.Subject(found, None, ["release"]), options.names)
    print("\n".join(f"Approved: {redact.printable(name)}" for name in approved) or "There is nothing undeclared.")


def _sync(options: argparse.Namespace) -> None:
    from hermesctl.services.git import intake, sync

    found = agent.find()
    with found.acting():
        changed = sync.run(found, options.folder.absolute() if options.folder else sync.brain_of(found))
        for remark in intake.remarks(found, changed):
            print(remark)


def _run_job(options: argparse.Namespace) -> None:
    from hermesctl.services.git import jobs

    hosted = agent.hosted()
    with hosted.acting():
        print(redact.for_chat(jobs.run(hosted, options.name)), end="")


def _run_gateway(_: argparse.Namespace) -> None:
    from hermesctl.commands import verify
    from hermesctl.services.gateway import launch

    launch.main(verify.require_a_closed_gate)


def _run_egress(_: argparse.Namespace) -> None:
    from hermesctl.services import egress

    allowed = agent.hosted().declared.required(Gateway).egress
    egress.load("" if allowed is None else egress.rules(allowed))


def _run_swamp(_: argparse.Namespace) -> None:
    from hermesctl.services import swamp

    swamp.serve(agent.hosted())


def _run_watch(_: argparse.Namespace) -> int:
    from hermesctl.commands import watch

    return watch.main()


def _run_way_back(_: argparse.Namespace) -> None:
    from hermesctl.commands import way_back

    way_back.watch()


def _run_status(_: argparse.Namespace) -> None:
    from hermesctl.commands import status

    print(json.dumps({"schema": files.SCHEMA, **status.read()}))
