"""The packages of the features that the declaration chooses. They are installed with Hermes, and only then."""

from collections.abc import Iterable
from dataclasses import replace

from hermes_host.compile.draft import Draft
from hermes_host.declaration import pins
from hermes_host.declaration.pins import releases
from hermesctl.base import tree
from hermesctl.base.files import Data
from hermesctl.contract import chain, features
from hermesctl.contract.desired import Release


def add(draft: Draft, release: Release, job_models: dict[str, Data]) -> Release:
    declaration, extras = draft.declaration, set()
    names = [*filter(draft.env.get, draft.env), *declaration.secrets]
    routes = [*chain.auxiliary_routes(declaration.config).values(), *job_models.values()]
    used = [each.provider for each in draft.models]
    used += [draft.provider(str(each.get("provider") or "")) for each in routes]
    chosen = dict.fromkeys(features.chosen(draft.home, used, names))
    for key, feature in (each for each in chosen if each[1] in features.FEATURES):
        if (extra := features.FEATURES[feature].extra) in draft.known.extras:
            extras.add(extra)
        elif feature in draft.known.known_keys.lacks:
            # The tables do not say what a fork has, or what Hermes' own installer brings.
            is_certain = not (declaration.commit or releases.has_an_installer(declaration.version))
            (draft.refuse if is_certain else draft.warn)(draft.as_written(key), features.cannot_work(feature))
    _check_the_keys(draft, chosen, names)
    _check_speech_to_text(draft)
    extras |= set(filter(None, map(features.OF_PLATFORMS.get, declaration.chat.platforms()))) & set(draft.known.extras)
    if release.commit:
        return replace(release, extras=sorted(extras))
    return replace(release, requirements=pins.requirements(extras & pins.packages_by_extra().keys()))


def _check_the_keys(draft: Draft, chosen: Iterable[tuple[tree.KeyPath, str]], names: list[str]) -> None:
    # A provider of memory may have its key in a file of its own, and Nous' gateway stands in for any.
    for key, feature in chosen:
        section, wanted = draft.home.get(key[0]), features.KEYS.get(feature, ())
        has_its_own = any(
            path[-1] in ("api_key", "use_gateway") and value for path, value in tree.leaves({"": section})
        )
        if wanted and key[0] != "memory" and not (set(wanted) & set(names) or has_its_own):
            message = f"cannot work without {' or '.join(wanted)}. Add it to hermes_secrets."
            draft.warn(draft.as_written(key), message)


def _check_speech_to_text(draft: Draft) -> None:
    if tree.get(draft.home, ("stt", "enabled"), False) is True and not tree.get(draft.home, ("stt", "provider"), None):
        message = "names no provider, so no local model is installed for voice messages. Add `provider: local`."
        draft.warn(("hermes_config", "stt"), message)
