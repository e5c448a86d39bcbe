"""The workstation side of hermes-host. Its commands are public; its modules are not."""
