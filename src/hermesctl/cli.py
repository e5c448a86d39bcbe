"""`hermesctl`. Each command imports what it needs when it runs."""

import argparse
import json

from hermesctl import files


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="hermesctl", description="Look after the Hermes agent on this host.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    # What our units and the workstation call. Without help, they stay out of the list.
    commands.add_parser("run-gateway").set_defaults(run=_run_gateway)
    commands.add_parser("report-status").set_defaults(run=_report_status)

    options = parser.parse_args(arguments)
    return int(options.run(options))


def _run_gateway(_: argparse.Namespace) -> int:
    from hermesctl.gateway import launch

    launch.main()


def _report_status(_: argparse.Namespace) -> int:
    from hermesctl import status

    print(json.dumps({"schema": files.SCHEMA, **status.read()}))
    return 0
