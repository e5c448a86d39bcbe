"""Secrets that stand where they do not belong, and keeping them out of what we say about that."""

import re
import shlex
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from hermes_host.declaration.problems import Key, Kind, Problem, errors
from hermes_host.inventory.variables import Variables, short
from hermesctl.base import credentials, redact, tree
from hermesctl.base.files import Data

# Unlike --sort-key, a switch such as --no-password, or --secret, which often takes the name of one.
_SURELY_SECRET = re.compile(r"(?i)(?!(no|use|ask|prompt|skip|with|require)-).*(api[_-]?key|token|.secret|password)")
_STAND_INS = ("none", "empty", "dummy", "ollama", "lm-studio", "not-needed", "not-required", "anything")
_TOKEN_AS_LOGIN = re.compile(r"https?://(?!\$\{)[^/@\s:]{20,}@")


def in_the_open(settings: Data, secrets: dict[str, str], known: list[Problem]) -> Iterator[Problem]:
    """Yield a problem for each secret in these settings, which are without hermes_secrets."""
    long = {name: value for name, value in secrets.items() if len(value) >= redact.SHORTEST_SECRET}
    refused = {problem.key for problem in errors(known) if problem.kind in (Kind.LITERAL_SECRET, Kind.MISSING_SECRET)}
    texts = dict(tree.strings(settings)) | _numbers_in_arguments(settings)
    for key, text in texts.items():
        if any(other[: len(key)] == key for other in refused):  # a short form is refused by its long key
            continue
        before = texts.get((*key[:-1], key[-1] - 1), "") if isinstance(key[-1], int) else ""
        if names := [name for name, secret in long.items() if secret in text]:
            yield from (
                Problem(key, f"holds the value of the secret {name}. Write ${{{name}}} instead.") for name in names
            )
        elif found := _recognised(key, text, before):
            yield Problem(key, f"looks like a secret ({found}), and would be stored in the clear. {_advice(key)}")
        elif _given_to_a_flag(text, before):
            yield Problem(key, f"looks like a secret. If it is one, it is stored in the clear. {_advice(key)}", True)
    steps = dict.fromkeys(key[: depth + 1] for key in texts for depth in range(1, len(key)))
    for key in steps:
        if redact.has_a_key(str(key[-1])) and not any(key[: len(other)] == other for other in refused):
            yield Problem(key, f"has a secret in its name, which would be stored in the clear. {_advice(key)}")


def _numbers_in_arguments(settings: Data) -> dict[Key, str]:
    lists = ((key, value) for key, value in tree.leaves(settings) if key[-1:] == ("args",) and isinstance(value, list))
    return {(*key, index): str(item) for key, items in lists for index, item in enumerate(items) if type(item) is int}


def _recognised(key: Key, text: str, before: str) -> str | None:
    """Return the kind of credential in a setting. In a list of arguments, the word before it may give it away."""
    if key[-1] == "key_env":  # it must be the name of a secret, which is checked elsewhere
        return None
    lead_in = f"{before} " if before.startswith("-") else f"{key[-1]}=" if isinstance(key[-1], str) else ""
    if found := [each for each in credentials.find(lead_in + text) if each.end > len(lead_in)]:
        return found[0].kind
    if _TOKEN_AS_LOGIN.search(text) or (redact.is_literal_secret("", text) and not re.search(r"\s", text)):
        return "a credential in its URL"
    is_an_argument = "args" in key
    named = (name for name in _given_to_a_flag(text, before) if is_an_argument and _SURELY_SECRET.fullmatch(name))
    return next((f"the value of {name}" for name in named), None)


def _given_to_a_flag(text: str, before: str) -> list[str]:
    """Return the names of the flags that are given a secret, as in `--api-key VALUE` or `--token=VALUE`."""
    found = redact.secret_arguments(f"{before} {text}")
    given = (name for value, name in found.items() if value in text and not _is_a_stand_in(value))
    return [name for name in given if f"--{name}" in before + text or before == "-e"]


def _advice(key: Key) -> str:
    if key[0] in ("hermes_brain", "hermes_repos", "hermes_tools") or key[-1] == "repo":
        return "Use the repository's SSH address. `hermes-host up` prints the deploy key to add to it."
    if key[0] in ("hermes_env", "hermes_soul"):
        return "Move it to hermes_secrets."
    return "Move it to hermes_secrets, and write ${NAME} here."


def unencrypted(variables: Variables, secrets: dict[str, str]) -> Iterator[Problem]:
    """Warn of the secrets that anyone who gets the inventory's folder can read."""
    for name, value in secrets.items():
        key = ("hermes_secrets", name)
        if variables.is_in_the_clear(key) and not _is_a_stand_in(value):
            advice = 'Move the value to the vault, and write "{{ vault_NAME }}" here.'
            yield Problem(key, f"is written in the clear, in a file that is not encrypted. {advice}", True)
    templates = " ".join(variables.template(("hermes_secrets", name)) for name in secrets)
    used = set(re.findall(r"\w+", templates))
    of_vaults = (name for name in variables.names() if name.startswith("vault_") or name in used)
    by_file: dict[Path | None, str] = {}
    for name in of_vaults:
        if variables.is_in_the_clear((name,)) and (
            name.startswith("vault_") or variables.value((name,)) in secrets.values()
        ):
            by_file.setdefault(variables.file_of(name), name)
    for file, name in by_file.items():
        advice = f"Run: ansible-vault encrypt {shlex.quote(short(str(file)))}"
        if file == variables.file_of("hermes_secrets"):
            advice = "Move it to the vault."
        yield Problem((name,), f"stands in a file that is not encrypted. {advice}", True)


def _is_a_stand_in(value: str) -> bool:
    """Return whether a value is no real key, such as `none` or `my-api-key`."""
    is_words = re.fullmatch(r"(?i)(\d:)?[a-z]{1,12}([_-][a-z]{1,12})+(-\d{1,4})?", value)
    names_a_key = re.search(r"(?i)(?<![a-z])(key|token|secret)(?![a-z])", value)
    return value.lower() in _STAND_INS or bool(is_words and names_a_key) or len(value) < 4


def beside_the_secrets(variables: Variables, declared: Collection[str]) -> Iterator[Problem]:
    """Warn of a secret that is indented too little, and so is a variable that nothing reads."""
    file = variables.file_of("hermes_secrets")
    for name in variables.names() if file else ():
        if name.isupper() and name not in declared and redact.is_secret_name(name) and variables.file_of(name) == file:
            yield Problem((name,), "stands beside hermes_secrets. If it is meant for the agent, indent it.", True)


def without_secrets(problem: Problem, secrets: dict[str, str]) -> Problem:
    """Return the problem with secrets masked. A typo, such as `=` for `: `, puts a secret where a name belongs."""

    def shown(step: str | int) -> str | int:
        if not isinstance(step, str):
            return step
        step = re.sub(r"^([\w-]+[=: ]).{4,}", rf"\1{redact.HIDDEN}", step, flags=re.DOTALL) if is_of_values else step
        is_a_name = re.fullmatch(rf"[A-Z_][A-Z0-9_]*|[\w-]+[=: ]{re.escape(redact.HIDDEN)}", step)
        if step == problem.key[-1] and len(problem.key) > 1 and is_of_values and not is_a_name:
            is_a_stray_part = problem.kind is Kind.MALFORMED_ENTRY
            step = redact.HIDDEN if is_a_stray_part or sum(map(str.isdigit, step)) >= 4 else step
        return redact.by_shape(redact.text(step, secrets.values()))

    is_of_values = problem.kind is Kind.UNKNOWN_SETTING or any(
        str(step).endswith(("secrets", "env", "headers")) for step in problem.key
    )
    message = redact.by_shape(redact.text(problem.message, secrets.values()))
    return replace(problem, key=tuple(map(shown, problem.key)), message=message)
