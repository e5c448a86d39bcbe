"""A stand-in for `hermes pm`. All releases share one store of tools, which suits the last one that installed."""

import os
from pathlib import Path


def main(arguments):
    store, release = Path(os.environ["HERMES_HOME"], "tools"), str(Path(__file__).parents[1])
    if arguments[0] == "install":
        with (store / "installed").open("a") as log:
            print(*arguments, file=log)
        (store / "suits").write_text(release)
    elif not (store / "suits").exists() or (store / "suits").read_text() != release:
        print("✗ node is outdated")
        return 1
    return 0
