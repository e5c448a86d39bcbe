"""Keeping a test away from the real machine's folders."""

from pathlib import Path

from hermesctl.contract import layout


def move(monkeypatch, folder, to):
    """Move a folder of `layout`, with each of its paths inside that folder."""
    for name, path in vars(layout).copy().items():
        if isinstance(path, Path) and path.is_relative_to(folder):
            monkeypatch.setattr(layout, name, to / path.relative_to(folder))
