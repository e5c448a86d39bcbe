"""Config that Hermes reads otherwise than a person would. `validate` and the audit both ask here, so they agree."""

from collections.abc import Collection, Iterator

from hermesctl.base.files import Data
from hermesctl.contract.lint import restrictions, types, unread
from hermesctl.contract.lint.known_keys import KnownKeys, Remark


def remarks(
    config: Data, variables: Collection[str], known: KnownKeys, *, for_guests: bool, is_declared: bool = True
) -> Iterator[Remark]:
    config = types.as_read(config, known)
    ineffective = list(restrictions.ineffective(config, known))
    yield from ineffective
    yield from types.wrong(config, known)
    named = [each.key for each in ineffective]
    keys = unread.keys(config, known, is_declared=is_declared)
    for remark in (*keys, *unread.toolsets(config, known), *unread.variables(variables, known)):
        if not any(key[: len(remark.key)] == remark.key for key in named):
            yield remark
    if for_guests:
        yield from unread.unjudged(config, variables, known)
