"""The files for the agent's home: where they may go, and what `${NAME}` in them stands for."""

import base64
import codecs
import re
import shlex
from collections.abc import Callable, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from hermes_host.compile import guests
from hermes_host.compile.draft import Draft
from hermes_host.declaration.home_files import File
from hermes_host.declaration.local_files import MOST_BYTES, LocalFile, LocalFiles, Unusable
from hermes_host.declaration.model import Declaration
from hermes_host.declaration.problems import Kind, closest
from hermesctl.base import redact, tree
from hermesctl.contract import desired, layout
from hermesctl.contract.home_files import HomeFile, pack

_SETTING = "hermes_files"
_RESERVED = {
    ".hermes .env .local/bin/hermes* .local/state/hermes": "is Hermes' own. Use the setting for what it holds",
    ".codex/auth.json .claude/.credentials.json .qwen/oauth_creds.json": "is a login that Hermes renews. Remove it",
    ".ssh/id_ed25519* .ssh/config .ssh/known_hosts .ssh/authorized_keys* .ssh/rc": "is managed. Use hermes_ssh",
    ".gitconfig .config/git/config .local/share/forgejo-cli": "is managed. Use hermes_ssh",
    ".node_modules .local/lib/python*": "is where packages are loaded from. Use hermes_tools",
    ".config/opencode .opencode opencode.json*": "would outrank OpenCode's settings. Use hermes_opencode",
    ".config/systemd .local/share/systemd": "would run outside the gateway's sandbox. Use hermes_cron",
    ".bashrc .profile .bash_logout": "comes with the user's account. Use hermes_env for variables",
    ".git */.git": "is git's own. Choose another path",
}
_IN_THE_PROMPT = re.compile(r"(?i)(agents(\.override)?|claude|\.?hermes)\.md|\.cursorrules|.*\.mdc")
_REFERENCE = re.compile(r"(\$(?=\$\{\w+\}))?\$\{([^${}\n]{1,200})\}")
_OF_THE_SHELL = re.compile(
    r"\d+|HOME|HERMES_HOME|PATH|(OLD)?PWD|USER|LOGNAME|E?UID|SHELL|HOSTNAME|TMPDIR|TERM|LANG|IFS|RANDOM|SECONDS|LINENO"
    r"|OPTARG|OPTIND|REPLY|PPID|PIPESTATUS|FUNCNAME|(BASH|XDG|LC)_\w+"
)
_OR_VERBATIM = "or give the file `verbatim: true`."
_CODE = (".sh", ".py", ".js", ".mjs", ".ts")


def add(draft: Draft, brain: desired.Brain, swamp: desired.Swamp | None) -> list[str]:
    """Return the files' paths from the top of the home."""
    paths, size = [written.removeprefix("~/") for written in draft.declaration.files], 0
    clones = [brain.path, swamp and swamp.repo, *(each.path for each in brain.repos.values())]
    for path, (written, entry) in zip(paths, draft.declaration.files.items(), strict=True):
        key = (_SETTING, written)
        if reason := _why_not(draft, path, paths, [Path(each) for each in clones if each]):
            draft.refuse(key, f"{reason}.")
        elif (entry.src is None) == (entry.content is None):
            draft.refuse(key, "needs either src or content. Write one of them.")
        elif file := draft.read_file(key, entry.src, may_be_secret=True) if entry.src else _inline(entry):
            if (size := size + len(file.content)) > MOST_BYTES:
                draft.refuse(key, f"brings the files to more than {MOST_BYTES // 10**6} MB. Use hermes_repos for it.")
                break
            _check(draft, key, entry, file)
    volumes = str([draft.configured("terminal", "docker_volumes"), draft.declaration.mcp_servers])
    if draft.declaration.sandbox and (unseen := [path for path in paths if f"{layout.HOME / path}" not in volumes]):
        folder = Path(unseen[0]).parts[0]
        if f"{layout.HOME / folder}:" not in volumes:
            advice = f'Add "{layout.HOME / folder}:/root/{folder}:ro" to terminal.docker_volumes in hermes_config.'
            draft.warn((_SETTING,), f"the terminal in the Docker sandbox does not see {unseen[0]}. {advice}")
    return sorted(paths)


def contents(
    declaration: Declaration,
    local: LocalFiles,
    secrets: Mapping[str, str],
    is_in_the_clear: Callable[[tree.KeyPath], bool],
) -> dict[str, str]:
    """Return the secret that carries the files to the host, with their references filled in."""
    values, found = {**declaration.env, **secrets}, {}

    def filled(reference: re.Match[str]) -> str:
        return reference[0][1:] if reference[1] else values.get(reference[2], reference[0])

    for written, entry in declaration.files.items():
        with suppress(Unusable):  # `add` has said why
            file = local.read(entry.src, may_be_secret=True) if entry.src else _inline(entry)
            text = _text(file)
            is_kept = entry.verbatim or not text
            content = file.content if is_kept else _REFERENCE.sub(filled, text).encode(errors="surrogateescape")
            # No search finds every secret, as that in a .pgpass. So only some kinds of file are shown at all.
            is_plain = _is_script(written, text) or written.endswith(".md")
            is_plain = is_plain if entry.src else is_in_the_clear((_SETTING, written, "content"))
            found[written.removeprefix("~/")] = HomeFile(
                encoded=base64.b64encode(content).decode(),
                is_executable=file.is_executable or content.startswith(b"#!"),
                is_shown=bool(text) and is_plain and not _has_a_secret(declaration, entry, file),
            )
    return pack(found)


def _why_not(draft: Draft, path: str, paths: list[str], clones: list[Path]) -> str | None:
    place, upwards = layout.HOME / path, [path, *map(str, Path(path).parents[:-1])]
    for patterns, reason in _RESERVED.items():
        for pattern in patterns.split():
            if pattern.startswith(f"{path}/") or any(fnmatchcase(each, pattern) for each in upwards):
                return reason
    if clone := next((each for each in clones if place.is_relative_to(each) or each.is_relative_to(place)), None):
        return f"overlaps the repository {clone}, where it could be committed and pushed. Choose another path"
    if sum(map(paths.count, upwards)) > 1:
        return "overlaps another entry. Remove one of them"
    if any(map(place.is_relative_to, guests.skill_folders(draft).values())):
        return "is in a folder of skills, which anyone in a chat can have read out. Use hermes_skills"
    if any(len(part.encode()) > 200 for part in place.parts):
        return "has a name of more than 200 bytes. Shorten it"
    return None


def _check(draft: Draft, key: tuple[str, str], entry: File, file: LocalFile) -> None:
    declaration, text = draft.declaration, _text(file)
    if re.match(r"\ufeff#!|#![^\n]*\r", text):
        draft.refuse(key, "is a script with CRLF line ends or a BOM, so it would not start. Save it without them.")
    elif entry.src and not entry.verbatim:
        if file.content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            draft.refuse(key, f"is UTF-16 text, in which no ${{NAME}} is found. Save it as UTF-8, {_OR_VERBATIM}")
        elif text.startswith("\ufeff") or "\r\n" in text:
            advice = f"Save it without them, {_OR_VERBATIM}"
            draft.warn(key, f"has CRLF line ends or a BOM, which a program may take for a part of a value. {advice}")
    if entry.src and not file.is_secret and redact.has_a_key(text):
        command = f"ansible-vault encrypt {shlex.quote(str(draft.local_files.path(entry.src)))}"
        draft.warn(key, f"holds what looks like a secret, and is not encrypted. Run: {command}")
    if _IN_THE_PROMPT.fullmatch(Path(key[1]).name) and _has_a_secret(declaration, entry, file):
        draft.refuse(key, "holds a secret, and Hermes puts a file of this name into the prompt. Remove the secret.")
    for name in _references(entry, text):
        near = closest(name, map(str.lower, declaration.secrets), cutoff=0.8)
        if name in declaration.secrets:
            draft.quoted_secrets.add(name)
        elif name not in declaration.env and not _is_the_files_own(name, key[1], text, is_near=bool(near)):
            advice = f"Did you mean {near.upper()}?" if near else "Add it to hermes_secrets."
            name = name if name.isupper() and name.isidentifier() else "..."  # it may be a part of a password
            advice += f" To keep it as text, write $${{{name}}}, {_OR_VERBATIM}"
            message = f"refers to ${{{name}}}, which is not set. {advice}"
            draft.refuse(key, message, Kind.MISSING_SECRET, for_lack_of="hermes_env")


def _is_the_files_own(name: str, path: str, text: str, *, is_near: bool) -> bool:
    """Return whether `${name}` is meant for the program that reads the file, and is no mistyped secret."""
    if not re.fullmatch(r"\w+", name):  # such as ${1:-x}
        return _is_script(path, text) or not is_near
    # TOKEN=${TOKEN} sets nothing.
    setting = rf"(?<![\w$-]){name}=(?![\"']?\$\{{{name}\}})|\b(for|read|getopts)\b[^\n;$]* {name}\b"
    is_set = re.search(setting, text) or not (name.isupper() or is_near)
    return bool(_OF_THE_SHELL.fullmatch(name) or (_is_script(path, text) and is_set))


def _has_a_secret(declaration: Declaration, entry: File, file: LocalFile) -> bool:
    text = _text(file)
    is_named = declaration.secrets.keys() & set(_references(entry, text))
    return bool(file.is_secret or is_named or redact.for_diffs(text) != text)


def _references(entry: File, text: str) -> list[str]:
    found = () if entry.verbatim else _REFERENCE.findall(text)
    return list(dict.fromkeys(name for is_escaped, name in found if not is_escaped))


def _is_script(path: str, text: str) -> bool:
    return text.startswith("#!") or path.endswith(_CODE)


def _inline(entry: File) -> LocalFile:
    return LocalFile((entry.content or "").encode(errors="replace"), is_executable=False, is_secret=False)


def _text(file: LocalFile) -> str:
    """Return a file's text, or nothing if it is binary. Text in an old encoding, such as Latin-1, keeps its bytes."""
    return "" if b"\0" in file.content else file.content.decode(errors="surrogateescape")
