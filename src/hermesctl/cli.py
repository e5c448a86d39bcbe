"""`hermesctl`. Each command imports what it needs when it runs."""

import argparse
import json
from pathlib import Path

from hermesctl import files
from hermesctl.errors import Failure


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="hermesctl", description="Look after the Hermes agent on this host.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    sync = commands.add_parser("sync", help="commit, merge and push the agent's brain; silent on success")
    sync.add_argument(
        "folder", metavar="DIR", nargs="?", type=Path, help="default: the repository that holds its skills"
    )
    sync.set_defaults(run=_sync)

    # What our units and the workstation call. Without help, they stay out of the list.
    commands.add_parser("run-gateway").set_defaults(run=_run_gateway)
    commands.add_parser("report-status").set_defaults(run=_report_status)
    job = commands.add_parser("run-job")
    job.add_argument("name")
    job.set_defaults(run=_run_job)

    options = parser.parse_args(arguments)
    return int(options.run(options))


def _sync(options: argparse.Namespace) -> int:
    from hermesctl import agent, redact
    from hermesctl.git import sync

    found = agent.find()
    with found.acting():
        try:
            sync.run(found, options.folder.absolute() if options.folder else sync.brain_of(found))
        except Failure as failure:
            failure.args = (redact.text(str(failure), found.secrets()),)
            raise
    return 0


def _run_job(options: argparse.Namespace) -> int:
    from hermesctl import agent
    from hermesctl.git import jobs

    hosted = agent.hosted()
    with hosted.acting():
        print(jobs.run(hosted, options.name), end="")
    return 0


def _run_gateway(_: argparse.Namespace) -> int:
    from hermesctl.gateway import launch

    launch.main()


def _report_status(_: argparse.Namespace) -> int:
    from hermesctl import status

    print(json.dumps({"schema": files.SCHEMA, **status.read()}))
    return 0
