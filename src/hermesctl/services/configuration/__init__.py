"""The files that the gateway reads."""
