"""The files that systemd reads for a unit as it starts, and so no program of the unit is seen to open."""

import glob
import re
from pathlib import Path

from hermesctl.contract import layout

_DIRECTIVE = re.compile(r"^\s*(EnvironmentFile|\w+Credential\w*|Bind\w*Paths)\s*=\s*(.*?)\s*$", re.MULTILINE)
_CREDENTIAL_STORES = [f"/{top}/credstore{kind}" for top in ("etc", "run", "usr/lib") for kind in ("", ".encrypted")]


def named_in(unit_text: str) -> list[Path]:
    """Return those of a unit's environment files and credentials that are there, as far as the caller can see."""
    patterns = []
    for name, value in _DIRECTIVE.findall(unit_text):
        if name == "EnvironmentFile":
            patterns.append(value.removeprefix("-"))
        elif name.startswith(("Load", "Import")) and (source := value.split(":")[name.startswith("Load") * -1]):
            places = [str(Path(store, source)) for store in _CREDENTIAL_STORES]
            patterns += [*places, *(f"{place}/*" for place in places)]
    specifiers = {"%n": layout.UNIT, "%N": Path(layout.UNIT).stem, "%p": Path(layout.UNIT).stem, "%E": "/etc"}
    filled = (re.sub("%.", lambda found: specifiers.get(found[0], found[0]), each) for each in dict.fromkeys(patterns))
    return [path for each in filled for path in sorted(map(Path, glob.glob(each))) if path.is_file()]  # noqa: PTH207


def moves_paths(unit_text: str) -> bool:
    """Return whether a path may lead to another file inside the unit than outside."""
    mounts = [
        each for name, value in _DIRECTIVE.findall(unit_text) if name.startswith("Bind") for each in value.split()
    ]
    has_another_root = re.search(r"(?m)^\s*(Root|Mount|Extension)(Director|Image)", unit_text)
    return bool(has_another_root) or any(len(set(each.lstrip("-").split(":")[:2])) > 1 for each in mounts)
