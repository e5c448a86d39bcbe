"""The ways in which the tests damage a file."""

import os

STATES = ("empty", "cut short", "missing")


def damage(path, state):
    if state == "missing":
        path.unlink()
    else:
        os.truncate(path, {"empty": 0, "cut short": path.stat().st_size // 2}[state])
