"""Links in /usr/local/bin."""

from collections.abc import Callable
from pathlib import Path

from hermesctl.base.run import Run
from hermesctl.contract import layout


def ensure(wanted: dict[str, Path], is_ours: Callable[[Path], bool], run: Run) -> None:
    """Make these links, and remove any other that the caller knows as its own."""
    for name, target in wanted.items():
        run.link(layout.BIN / name, target)
    for path in sorted(layout.BIN.glob("*")):
        if path.is_symlink() and path.name not in wanted and is_ours(path) and run.change(f"remove {path}"):
            path.unlink()
