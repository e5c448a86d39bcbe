"""`hermesctl`."""

import argparse


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="hermesctl", description="Look after the Hermes agent on this host.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    commands.add_parser("run-gateway", help="check the config, then become the gateway (what the unit runs)")
    parser.parse_args(arguments)

    from hermesctl.gateway import launch

    launch.main()
