"""How a package of hermes_tools.pip and npm is written."""

import re

KINDS = ("pip", "npm")
PATTERNS = {
    "pip": r"(?P<name>[A-Za-z0-9]([A-Za-z0-9._-]{0,100}[A-Za-z0-9])?)(?<!\.whl)(?<!\.zip)(?<!\.gz)"
    r"(\[\w[\w,.-]{0,100}\])?(==(?P<version>[0-9][A-Za-z0-9.!+]{0,50}))?",
    "npm": r"(?P<name>(@[a-z0-9][a-z0-9._-]{0,100}/)?[A-Za-z0-9][A-Za-z0-9._-]{0,100})(?<!\.tgz)(?<!\.gz)"
    r"(@(?P<version>[0-9]+\.[0-9]+\.[0-9]+([+-][A-Za-z0-9.+-]{1,50})?))?",
}
SEPARATORS = {"pip": "==", "npm": "@"}


def _parts(kind: str, written: str) -> re.Match[str]:
    found = re.fullmatch(PATTERNS[kind], written)
    assert found, "the declaration and the task have checked it"
    return found


def name_of(kind: str, written: str) -> str:
    name = _parts(kind, written)["name"]
    return re.sub(r"[-_.]+", "-", name).lower() if kind == "pip" else name


def has_a_version(kind: str, written: str) -> bool:
    return bool(_parts(kind, written)["version"])
