"""How a package of hermes_tools.pip and npm is written: by its name in the registry, or as a commit of a git URL."""

import re
from typing import NamedTuple

KINDS = ("pip", "npm")
SEPARATORS = {"pip": "==", "npm": "@"}

_PIP = r"(?P<name>[A-Za-z0-9]([A-Za-z0-9._-]{0,100}[A-Za-z0-9])?)(?<!\.whl)(?<!\.zip)(?<!\.gz)(\[\w[\w,.-]{0,100}\])?"
_NPM = r"(?P<name>(@[a-z0-9][a-z0-9._-]{0,100}/)?[A-Za-z0-9][A-Za-z0-9._-]{0,100})(?<!\.tgz)(?<!\.gz)"
_IN_THE_REGISTRY = {
    "pip": _PIP + r"(==(?P<version>[0-9][A-Za-z0-9.!+]{0,50}))?",
    "npm": _NPM + r"(@(?P<version>[0-9]+\.[0-9]+\.[0-9]+([+-][A-Za-z0-9.+-]{1,50})?))?",
}
# Only ssh has a user. Over HTTP, a user or a password would be a secret in the inventory and in each diff.
_REPO = r"git\+(?P<repo>((https?://|ssh://(\w[\w.-]{0,50}@)?)\w[\w.-]{0,200}(:\d{1,5})?|file://)/[\w./~+-]{1,300})"
_COMMIT = r"(?P<commit>[0-9a-f]{40})"
_IN_GIT = {
    "pip": rf"(?P<label>{_PIP} ?@ ?)?{_REPO}@{_COMMIT}(#subdirectory=(?P<folder>\w[\w.-]*(/\w[\w.-]*)*))?",
    "npm": rf"(?P<label>{_NPM}@)?{_REPO}#{_COMMIT}",
}
PATTERNS = {kind: re.sub(r"\?P<\w+>", "", f"({_IN_THE_REGISTRY[kind]}|{_IN_GIT[kind]})") for kind in KINDS}


class GitSource(NamedTuple):
    repo: str
    commit: str
    folder: str = ""
    label: str = ""  # `NAME @ `, as it was written before the URL


def _parts(kind: str, written: str) -> dict[str, str]:
    found = re.fullmatch(_IN_THE_REGISTRY[kind], written) or re.fullmatch(_IN_GIT[kind], written)
    assert found, "the declaration and the task have checked it"
    return {name: part for name, part in found.groupdict().items() if part}


def git_source(kind: str, written: str) -> GitSource | None:
    parts = _parts(kind, written)
    return GitSource(**{name: parts[name] for name in GitSource._fields if name in parts}) if "repo" in parts else None


def name_of(kind: str, written: str) -> str:
    """Return a package's name. A git URL that was given none stands for itself, without its commit."""
    parts = _parts(kind, written)
    if "name" not in parts:
        return f"{parts['repo']}/{parts.get('folder', '')}".rstrip("/")
    return re.sub(r"[-_.]+", "-", parts["name"]).lower() if kind == "pip" else parts["name"]


def is_pinned(kind: str, written: str) -> bool:
    return bool(_parts(kind, written).keys() & {"version", "commit"})
