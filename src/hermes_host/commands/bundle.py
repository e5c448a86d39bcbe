"""hermesctl as one file: a zip archive that Python runs. The same sources always give the same bytes."""

import io
import zipfile
from pathlib import Path
from types import ModuleType

import hermesctl


def program(package: ModuleType = hermesctl) -> bytes:
    """Return a package that has a `__main__.main` as an executable archive."""
    folder = Path(package.__path__[0])
    paths = sorted(path for path in folder.rglob("*.*") if path.suffix in (".py", ".json"))
    sources = {str(path.relative_to(folder.parent)): path.read_bytes() for path in paths}
    sources["__main__.py"] = f"from {folder.name}.__main__ import main\n\nmain()\n".encode()
    stream = io.BytesIO()
    stream.write(b"#!/usr/bin/python3 -I\n")
    # Stored, as two workstations' zlib could differ, and each would then replace the other's copy.
    with zipfile.ZipFile(stream, "w") as archive:
        for name, source in sources.items():
            archive.writestr(zipfile.ZipInfo(name), source)
    return stream.getvalue()
