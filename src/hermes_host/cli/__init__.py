"""`hermes-host`. Commands import what they need when they run, so that help and completion are quick."""

from hermes_host.cli import inventory, keys, operate, provision, recovery
from hermes_host.cli.base import main

__all__ = ["inventory", "keys", "main", "operate", "provision", "recovery"]  # each module adds its commands to `main`
