"""Backups, and the secrets that are root's alone because of them."""

import re
from pathlib import PurePosixPath

from hermes_host.compile.draft import Draft
from hermes_host.declaration.backup import Backup as Settings
from hermes_host.declaration.model import Declaration
from hermes_host.declaration.problems import Key, Kind
from hermesctl.base import redact, references
from hermesctl.contract import layout, withheld
from hermesctl.contract.desired import Backup

PASSWORD = "RESTIC_PASSWORD"
# By the kind of repository, the other variables that restic reads. A secret of such a name is meant for restic.
_OF_A_BACKEND = {
    "s3": r"AWS_\w+",
    "b2": r"B2_\w+",
    "azure": r"AZURE_(ACCOUNT_\w+|ENDPOINT_SUFFIX|CLIENT_ID|CLIENT_SECRET|TENANT_ID)",
    "gs": r"GOOGLE_(PROJECT_ID|APPLICATION_CREDENTIALS|ACCESS_TOKEN)",
    "swift": r"(OS|ST)_\w+",
    "rclone": r"RCLONE_\w+",
}
_SET_BY_US = ("RESTIC_REPOSITORY", "RESTIC_REPOSITORY_FILE", "RESTIC_PASSWORD_FILE", "RESTIC_PASSWORD_COMMAND")


def add(draft: Draft, of_the_agent: set[str]) -> Backup | None:
    """Compile hermes_backup. `of_the_agent` has the names that other settings ask for on the agent's behalf."""
    declaration = draft.declaration
    if not (backup := declaration.backup):
        _refuse_what_is_left(draft, of_the_agent)
        return None
    _check_the_secrets(draft, _references(declaration, backup), of_the_agent)
    _check_the_settings(draft, backup)
    hours = 1 if backup.schedule == "hourly" else 24 if backup.schedule[0].isdigit() else 7 * 24
    return Backup(
        repository=backup.repository.removeprefix("local:"),
        env=_variables(declaration, backup),
        secret_names=secret_names(declaration),
        host="",  # the inventory knows it
        name=backup.name or "",
        calendar=backup.schedule,
        hours=hours,
        keep=backup.keep.model_dump(),
    )


def _refuse_what_is_left(draft: Draft, of_the_agent: set[str]) -> None:
    """Refuse restic's secrets without hermes_backup. The agent would get them, and could open the old snapshots."""
    unnamed = sorted(draft.declaration.secrets.keys() - of_the_agent)
    if own := [name for name in unnamed if name.startswith("RESTIC_")]:
        others = [name for name in unnamed if any(re.fullmatch(each, name) for each in _OF_A_BACKEND.values())]
        advice = withheld.remove_or_hand_over([*own, *others])
        message = f"would go to the agent, as hermes_backup is not set. {advice}"
        draft.refuse(("hermes_secrets", own[0]), message, for_lack_of="hermes_backup")


def secret_names(declaration: Declaration) -> list[str]:
    return sorted({name for _, name in _references(declaration, declaration.backup)}) if declaration.backup else []


def _is_for_restic(name: str, backup: Settings) -> bool:
    # An address that is a secret as a whole does not say what kind it is.
    kinds = _OF_A_BACKEND if backup.repository.startswith("$") else [backup.repository.partition(":")[0]]
    return any(re.fullmatch(each, name) for each in (r"RESTIC_\w+", *filter(None, map(_OF_A_BACKEND.get, kinds))))


def _variables(declaration: Declaration, backup: Settings) -> dict[str, str]:
    implied = [name for name in declaration.secrets if _is_for_restic(name, backup) and name not in _SET_BY_US]
    return {name: f"${{{name}}}" for name in (PASSWORD, *implied)} | backup.env


def _references(declaration: Declaration, backup: Settings) -> list[tuple[Key, str]]:
    texts: list[tuple[Key, str]] = [(("hermes_backup", "repository"), backup.repository)]
    for name, text in _variables(declaration, backup).items():
        texts.append((("hermes_backup", "env", name) if name in backup.env else ("hermes_backup",), text))
    return [(key, name) for key, text in texts for name in references.PATTERN.findall(text)]


def _check_the_secrets(draft: Draft, used: list[tuple[Key, str]], of_the_agent: set[str]) -> None:
    for key, name in used:
        if name not in draft.declaration.secrets:
            draft.refuse(key, f"needs the secret {name}. Add it to hermes_secrets.", Kind.MISSING_SECRET)
        elif name in of_the_agent:
            draft.refuse(
                key,
                f"uses {name}, which another setting names for the agent. With it the agent could delete its backups. "
                f"Give restic a secret of its own, as in env: {{{name}: '${{BACKUP_{name}}}'}}.",
            )


def _check_the_settings(draft: Draft, backup: Settings) -> None:
    if re.search(r"://[^/@:]*:(?!\$\{\w+\}@)[^/@]+@", backup.repository):
        message = "holds a password. Put that into hermes_secrets, and write ${NAME}."
        draft.refuse(("hermes_backup", "repository"), message, Kind.LITERAL_SECRET)
    path = PurePosixPath(backup.repository.removeprefix("local:"))
    if ".." in path.parts or any(map(path.is_relative_to, (layout.HOME, layout.BACKUP_WORK))):
        draft.refuse(("hermes_backup", "repository"), f"must be a plain path outside {layout.HOME}. Choose another.")
    if not any(backup.keep.model_dump().values()):
        draft.refuse(("hermes_backup", "keep"), "keeps nothing. Raise one of its numbers.")
    for name, text in backup.env.items():
        if name in _SET_BY_US:
            draft.refuse(("hermes_backup", "env", name), f"follows from repository and {PASSWORD}. Remove it.")
        elif redact.is_secret_name(name) and not (references.PATTERN.search(text) or text.startswith("/")):
            message = "is a secret. Put it into hermes_secrets, and write ${NAME}."
            draft.refuse(("hermes_backup", "env", name), message, Kind.LITERAL_SECRET)
    for name in draft.declaration.env:
        if _is_for_restic(name, backup) and name not in backup.env:
            draft.warn(
                ("hermes_env", name), "goes to the agent. If it is meant for restic, move it to hermes_backup.env."
            )
