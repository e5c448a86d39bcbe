"""Setting up the broker from outside, as root. What runs inside it is in `hermesctl.broker`."""
