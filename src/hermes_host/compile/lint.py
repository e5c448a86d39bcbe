"""How the declared release will read the compiled config: what the audit would say of it, said before a converge."""

from dataclasses import replace
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from hermes_host.compile.draft import Draft
from hermes_host.declaration.problems import Key, Kind, suggest
from hermesctl.base import tree
from hermesctl.contract import chain, lint, postures, providers, withheld
from hermesctl.contract.desired import Plugin


def add(draft: Draft, plugins: dict[str, Plugin], without: set[str]) -> None:
    """Add the problems of the compiled config. `without` names the secrets that Hermes does not get."""
    declaration = draft.declaration
    names = [*filter(draft.env.get, draft.env), *(name for name in declaration.secrets if name not in without)]
    of_plugins = [name for each in plugins.values() for name in each.toolsets]
    known = replace(draft.known.known_keys, toolsets=[*draft.known.known_keys.toolsets, *of_plugins])
    refused = [each.key for each in draft.problems if not each.is_warning]
    for remark in lint.remarks(draft.home, names, known, for_guests=postures.is_shared(declaration.posture)):
        key = draft.as_written(remark.key)
        if remark.key[0] == "platform_toolsets" and tree.get(draft.managed, remark.key, None):
            continue  # it comes from hermes_toolsets, which has been checked by its own names
        if not any(key[: len(other)] == other or other[: len(key)] == key for other in refused):
            kind = Kind.IGNORED_BY_HERMES if remark.id == "config.unread" and not remark.entry else None
            (draft.refuse if remark.fails else draft.warn)(key, remark.after_the_key, kind)
    _check_the_time_zone(draft)
    _check_auxiliary_routes(draft, names)
    _check_withheld_secrets(draft, [name for name in names if name in known.withheld])


def _check_the_time_zone(draft: Draft) -> None:
    zone = str(draft.home.get("timezone") or "UTC").strip()
    try:
        ZoneInfo("UTC" if "${" in zone else zone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        draft.refuse(("hermes_config", "timezone"), "is no time zone. Write it like Europe/Berlin.")


def keys_for_auxiliary_routes(draft: Draft) -> dict[tree.KeyPath, tuple[str, ...]]:
    """Return, for each route outside the chain, the variables of which it needs one."""
    needed: dict[tree.KeyPath, tuple[str, ...]] = {}
    for key, entry in chain.auxiliary_routes(draft.declaration.config).items():
        name = draft.provider(str(entry.get("provider") or ""))
        if entry.get("key_env"):
            needed[key] = (str(entry["key_env"]),)
        elif name in draft.known.providers and not (entry.get("api_key") or entry.get("base_url")):
            needed[key] = providers.BUILT_IN[name].keys
    return {key: names for key, names in needed.items() if names}


def _check_auxiliary_routes(draft: Draft, names: list[str]) -> None:
    for key, entry in chain.auxiliary_routes(draft.declaration.config).items():
        name = draft.provider(str(entry.get("provider") or "auto"))
        is_own = name in ("auto", "main", "custom", "openai") or chain.named_endpoint(draft.home, name) is not None
        if not (is_own or name in draft.known.providers or entry.get("base_url")):
            message = f"names {name}, which is not a provider of this release. {suggest(name, draft.known.providers)}"
            draft.warn(("hermes_config", *key), message)
    for key, wanted in keys_for_auxiliary_routes(draft).items():
        if not set(wanted) & set(names):
            message = f"cannot work without the secret {' or '.join(wanted)}. Add it to hermes_secrets."
            draft.warn(("hermes_config", *key), message)


def _check_withheld_secrets(draft: Draft, held: list[str]) -> None:
    declaration = draft.declaration
    skills = {name: skill.text or "" for name, skill in declaration.skills.items()} | draft.skill_texts
    texts: dict[Key, str] = {("hermes_skills", name): text for name, text in skills.items()}
    texts |= {("hermes_cron", name): f"{job.script}\n{job.prompt}" for name, job in declaration.cron.items()}
    uses = {key: withheld.used_in(text, held) for key, text in texts.items()}
    uses["hermes_config", "terminal", "env_passthrough"] = withheld.passed_through(draft.home, held)
    for key, names in uses.items():
        if names:
            draft.warn(key, withheld.in_vain(names))
