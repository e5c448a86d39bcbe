#!/usr/bin/python3
"""The fake services of `try`, as the tests run them."""

from hermes_host.commands.try_.fake_services import PORT
from hermes_host.commands.try_.fake_services.server import Server

if __name__ == "__main__":
    Server(PORT).serve_forever()
