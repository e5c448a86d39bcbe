"""hermes_config and hermes_env: free-form, but not where they would undo the rest or expose a secret."""

from fnmatch import fnmatchcase

from hermes_host.compile.draft import Draft
from hermes_host.declaration.problems import Key, Kind
from hermesctl.base import envfile, redact, references, tree, yamledit

_ALWAYS_SET = {"HOME", "USER", "LOGNAME", "PATH", "LANG", "HERMES_HOME"}


def add(draft: Draft) -> None:
    _add_config(draft)
    _add_variables(draft)
    written = draft.declaration.model_dump(by_alias=True, exclude_defaults=True, exclude={"secrets"})
    for key, text in tree.strings(written):
        _check_text(draft, key, text)


def _add_config(draft: Draft) -> None:
    blank = [path for path, value in tree.leaves(draft.declaration.config) if value is None]
    config = tree.merged(draft.declaration.config, {}, blank)
    for path, value in list(tree.leaves(config)):
        if value is False and (draft.known.default_type(path) == "str" or path[-1] == "tool_progress"):
            value = tree.get(config, path[:-1])[path[-1]] = "off"  # YAML reads a bare off as false
        if "." in path[0]:
            draft.refuse(
                ("hermes_config", *path), "Hermes does not split a key at its dots. Nest it, as in `a: {b: 1}`."
            )
        if yamledit.same(tree.get(draft.managed, path), value):
            continue
        for reserved, reason in draft.reserved_keys.items():
            if path[: len(reserved)] == reserved or reserved[: len(path)] == path:
                draft.refuse(("hermes_config", *path), reason, for_lack_of="hermes_posture")
                break
    draft.set(tree.merged(tree.merged(config, draft.overrides), draft.managed))
    # Hermes copies the backend to TERMINAL_ENV in the agent's .env, where it outlives the setting.
    if isinstance(backend := tree.get(draft.home, ("terminal", "backend")), str):
        draft.pin_variables({"TERMINAL_ENV": backend}, "comes from terminal.backend. Remove it.")


def _add_variables(draft: Draft) -> None:
    declaration = draft.declaration
    for setting, names in (("hermes_env", declaration.env), ("hermes_secrets", declaration.secrets)):
        for name in names:
            if name in draft.reserved_variables:
                draft.refuse((setting, name), draft.reserved_variables[name], for_lack_of="hermes_posture")
            if any(fnmatchcase(name.upper(), pattern.upper()) for pattern in declaration.audit.forbidden_secrets):
                draft.refuse((setting, name), "is in hermes_audit.forbidden_secrets. Remove it.")
    for name, value in declaration.env.items():
        if name in declaration.secrets:
            draft.refuse(("hermes_env", name), "is in hermes_secrets too. Keep one of them.")
        elif reason := envfile.why_unfit(name, value):
            draft.refuse(("hermes_env", name), reason + ".")
    draft.env |= declaration.env


def _check_text(draft: Draft, key: Key, text: str) -> None:
    if redact.is_credential_at(key, text):
        advice = "Move it to hermes_secrets" + ("." if key[0] == "hermes_env" else ", and write ${NAME} here.")
        message = f"looks like a secret, and would be stored and shown in the clear. {advice}"
        draft.refuse(key, message, Kind.LITERAL_SECRET)
    if key[0] in ("hermes_config", "hermes_mcp_servers", "hermes_models"):
        for name in references.PATTERN.findall(text):
            if name not in {*draft.declaration.secrets, *draft.env, *_ALWAYS_SET}:
                message = f"refers to ${{{name}}}, which is not set. Add it to hermes_secrets or hermes_env."
                draft.refuse(key, message, Kind.MISSING_SECRET, for_lack_of="hermes_env")
