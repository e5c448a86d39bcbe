"""Secrets that stand where they do not belong, and keeping them out of what we say about that."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace

from hermes_host.declaration.problems import Problem, errors
from hermes_host.inventory.variables import Variables
from hermesctl.base import redact, tree
from hermesctl.base.files import Data

_ADVICE = "It would be stored and shown in the clear. Move it to hermes_secrets"
_TOKEN_AS_LOGIN = re.compile(r"https?://(?!\$\{)[^/@\s:]{20,}@")


def in_the_open(settings: Data, secrets: dict[str, str], known: list[Problem]) -> Iterator[Problem]:
    """`settings` are without hermes_secrets."""
    long = {name: value for name, value in secrets.items() if len(value) >= redact.SHORTEST_SECRET}
    refused, texts = {problem.key for problem in errors(known)}, dict(tree.strings(settings))
    for key, text in texts.items():
        if any(other[: len(key)] == key for other in refused):  # a short form is refused by its long key
            continue
        before = texts.get((*key[:-1], key[-1] - 1), "") if isinstance(key[-1], int) else ""
        if names := [name for name, secret in long.items() if secret in text]:
            yield from (
                Problem(key, f"holds the value of the secret {name}. Write ${{{name}}} instead.") for name in names
            )
        elif _TOKEN_AS_LOGIN.search(text) or redact.is_literal_secret("", text):
            yield Problem(key, "has a credential in its URL, which would be stored and shown in the clear.", True)
        elif key[-1] != "key_env" and (_is_given_to_a_flag(f"{before} {text}", text) or redact.has_a_key(text)):
            yield Problem(key, f"looks like a secret. {_ADVICE}, and write ${{NAME}} here.", True)


def beside_the_secrets(variables: Variables, declared: Collection[str]) -> Iterator[Problem]:
    """One that is indented too little is a variable that nothing reads."""
    file = variables.file_of("hermes_secrets")
    for name in variables.names() if file else ():
        if name.isupper() and name not in declared and redact.is_secret_name(name) and variables.file_of(name) == file:
            yield Problem((name,), "stands beside hermes_secrets. If it is meant for the agent, indent it.", True)


def _is_given_to_a_flag(line: str, text: str) -> bool:
    """Such as `--api-key VALUE` or `--token=VALUE`."""
    pairs = re.findall(r"(?<!\S)--([\w-]+)[= ]([^\s$\"'<-]\S*)", line)
    return any(value in text and redact.is_literal_secret(flag, value) for flag, value in pairs)


def without_secrets(problem: Problem, secrets: dict[str, str]) -> Problem:
    """A slip, such as `=` for `: `, puts a secret where a name belongs."""

    def shown(step: str | int) -> str | int:
        if not isinstance(step, str):
            return step
        step = re.sub(r"^([\w-]+[=: ]).{4,}", rf"\1{redact.HIDDEN}", step, flags=re.DOTALL) if is_of_values else step
        is_a_name = re.fullmatch(rf"[A-Z_][A-Z0-9_]*|[\w-]+[=: ]{re.escape(redact.HIDDEN)}", step)
        if step == problem.key[-1] and len(problem.key) > 1 and is_of_values and not is_a_name:
            is_a_stray_part = problem.message.startswith(("is empty", "must be the name", "must be text"))
            step = redact.HIDDEN if is_a_stray_part or sum(map(str.isdigit, step)) >= 4 else step
        return redact.by_shape(redact.text(step, secrets.values()))

    is_of_values = "is not a setting" in problem.message or any(
        str(step).endswith(("secrets", "env", "headers")) for step in problem.key
    )
    message = redact.by_shape(redact.text(problem.message, secrets.values()))
    return replace(problem, key=tuple(map(shown, problem.key)), message=message)
