"""A Debian 13 container on this machine, for `hermes-host try` and for the tests."""
