"""Handing the Codex login in auth.json over to the broker, and back."""

from collections.abc import Callable, Iterator
from pathlib import Path

from hermesctl.base import files, process, tree
from hermesctl.base.files import Data
from hermesctl.broker import logins
from hermesctl.contract.broker import LOGIN, is_placeholder
from hermesctl.hermes import brokered, keys
from hermesctl.hermes.agent import Agent
from hermesctl.services.broker import instance, seen

_IN_A_SNAPSHOT = "broker-logins.json"


def held() -> dict[str, str]:
    """Return the broker's tokens, by their placeholders."""
    if not (user := instance.user()):
        return {}
    with process.acting_as(user):
        return logins.read()


def in_the_home(hosted: Agent) -> list[str]:
    """Return the login's tokens or placeholders in auth.json."""
    with hosted.acting():
        return [place[name] for place, name in _places(keys.store_of(hosted))]


def is_misplaced(hosted: Agent, *, is_brokered: bool) -> bool:
    tokens = in_the_home(hosted)
    return not all(map(is_placeholder, tokens)) if is_brokered else bool(held().keys() & set(tokens))


def hand_over(hosted: Agent) -> None:
    """Give the agent placeholders. The broker has the tokens first, so that a kill loses none."""
    user, real = instance.user(), [each for each in in_the_home(hosted) if not is_placeholder(each)]
    assert user
    seen.add(real)
    with process.acting_as(user), logins.editing() as tokens:
        placeholders = {token: logins.hidden(token, tokens) for token in real}
    _replace(hosted, placeholders.get)


def give_back(hosted: Agent) -> None:
    _replace(hosted, held().get)


def copy_to(records: Path) -> None:
    """Put the tokens into root's part of a snapshot, whose auth.json has their placeholders."""
    if tokens := held():
        files.write_record(records / _IN_A_SNAPSHOT, {"tokens": tokens}, 0o600)


def take_over(hosted: Agent, records: Path) -> None:
    """Make the login of a restored or moved home work here, whether or not that home had a broker."""
    restored, declared, user = logins.read(records / _IN_A_SNAPSHOT), brokered.declared(), instance.user()
    if declared and user and LOGIN in declared.names:
        wanted = set(in_the_home(hosted))
        with process.acting_as(user), logins.editing() as tokens:
            tokens |= {placeholder: token for placeholder, token in restored.items() if placeholder in wanted}
        hand_over(hosted)
    elif restored:
        _replace(hosted, restored.get)


def _replace(hosted: Agent, new: Callable[[str], str | None]) -> None:
    path = hosted.home / "auth.json"
    with hosted.acting(), files.locked(path.with_suffix(".lock")):  # Hermes' own lock
        store = files.read_json(path)
        if changed := [(place, name, value) for place, name in _places(store) if (value := new(place[name]))]:
            for place, name, value in changed:
                place[name] = value
            files.write_json(path, store)


def _places(store: Data) -> Iterator[tuple[Data, str]]:
    for place in (tree.section(store, "providers", LOGIN, "tokens"), *keys.entries_of(store, LOGIN)):
        yield from ((place, name) for name in logins.FIELDS if place.get(name) and isinstance(place[name], str))
