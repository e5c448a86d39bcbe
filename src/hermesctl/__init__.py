"""The host side of hermes-host. It travels as one file and needs only Debian's own Python packages."""
