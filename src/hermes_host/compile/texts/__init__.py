"""Skills that come with a setting."""

from pathlib import Path


def read(name: str) -> str:
    return (Path(__file__).parent / name).read_text()
