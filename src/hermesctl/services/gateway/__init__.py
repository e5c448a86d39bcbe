"""The gateway: how it starts, what it has loaded and whether it is ready."""
