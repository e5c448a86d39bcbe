"""Taking out of a restored home what the declaration does not allow. The caller acts as the agent."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import count
from pathlib import Path

from hermesctl.base import envfile, files, log, redact, tree, yamledit, yamlfile
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.contract import command_allowlist, guest_exposure, layout
from hermesctl.contract.chain import CHAIN_KEYS
from hermesctl.contract.desired import Config
from hermesctl.contract.findings import some
from hermesctl.hermes import approvals, version
from hermesctl.hermes.agent import Agent
from hermesctl.services.restore import logins

# From the top of the home. Each lets someone in, or leads Hermes past its policy, so the host's own stays.
_NEVER_BACK = (
    ".ssh/authorized_keys",
    ".ssh/authorized_keys2",
    ".hermes/gateway.json",
    ".hermes/.op.env",
    ".hermes/active_profile",
)
LOGINS = (
    *(".hermes/mcp-tokens/*", ".hermes/auth/*", ".hermes/.anthropic_oauth.json", ".hermes/shared/*auth.json"),
    *(".codex/auth.json", ".claude/.credentials.json", ".qwen/oauth_creds.json"),
)
_KNOWN_HOSTS = ".ssh/known_hosts"  # the forge may have been built anew too, so the host's own lines are added
_HARMLESS_ONLY_FOR_GUESTS = {"command_allowlist", "quick_commands", "dashboard"}
_HARMLESS = (guest_exposure.HARMLESS_SECTIONS | {"agent", "memory"}) - _HARMLESS_ONLY_FOR_GUESTS


@dataclass(frozen=True)
class Present:
    """What the home that is to be replaced has. What it holds already is not brought back by a restore."""

    config: Data
    variables: dict[str, str]
    auth: Data
    files: dict[Path, tuple[bytes, float]]  # with the time of the last change


def present(hosted: Agent) -> Present:
    """Read the present home, without its broken files, which may be the very reason for the restore."""
    config, variables = Data(), dict[str, str]()
    with log.ignoring(Failure, OSError):
        config = yamlfile.read(hosted.config_file)
    with log.ignoring(Failure, OSError):
        variables = envfile.read(hosted.home / ".env")
    patterns = (*_NEVER_BACK[:2], _KNOWN_HOSTS, *LOGINS)
    paths = [path for pattern in patterns for path in layout.HOME.glob(pattern) if path.is_file()]
    contents = {path: (files.read_bytes(path), path.stat().st_mtime) for path in paths}
    return Present(config, variables, files.read_json(hosted.home / "auth.json"), contents)


def require_a_config(hosted: Agent, live: Present) -> Iterator[str]:
    with log.ignoring(Failure):
        yamlfile.read(hosted.config_file)
        return
    hosted.config_file.rename(broken := hosted.config_file.with_suffix(".broken"))
    files.write(hosted.config_file, yamlfile.dump(live.config))
    yield f"The restored config.yaml cannot be read, so the host's own stays. The other is now {broken}."


def narrow(hosted: Agent, live: Present, declared: Config) -> Iterator[str]:
    """Take out what is not allowed, and yield notes. The converge's own code then sees to pairings and settings."""
    approved = approvals.read()
    dropped = {
        "the settings": _settings(hosted, live, declared, approved),
        "the variables": _variables(hosted, live, declared, approved),
        "the files": _files(live),
    }
    for what, names in dropped.items():
        if names:
            yield redact.printable(f"Left out, as nobody declared or approved them: {what} {some(names, 30)}.")
    if (path := hosted.home / "auth.json").exists() or live.auth:
        store, notes = logins.merged(files.read_json(path), live.auth)
        files.write_json(path, store)
        yield from map(redact.printable, notes)
    yield from _set_profiles_aside(hosted)
    drop_pending_work(hosted)


def _set_profiles_aside(hosted: Agent) -> Iterator[str]:
    # From 0.21 the gateway would serve the bot of each profile, with none of the declared limits.
    profiles = hosted.home / "profiles"
    if any(path.is_dir() for path in profiles.glob("*")) and version.in_use()[0] != "0.19.0":
        names = (hosted.home / f"profiles.restored{f'-{number}' if number > 1 else ''}" for number in count(1))
        profiles.rename(aside := next(path for path in names if not os.path.lexists(path)))
        yield f"Hermes would serve the profiles in {profiles} unasked, so they are now in {aside}."


def _settings(hosted: Agent, live: Present, declared: Config, approved: approvals.Approvals) -> list[str]:
    def is_allowed(key: tree.KeyPath, value: object) -> bool:
        if tree.get(declared.home, key) is not tree.MISSING or yamledit.same(tree.get(live.config, key), value):
            return True
        if approvals.covers(approved, "config", tree.dotted(key), files.digest(value)):
            return True
        if key == (command_allowlist.KEY,):
            allowed = approvals.allowed_commands(config, declared.home)
            return all(entry in allowed for entry in command_allowlist.entries(config))
        is_harmless = key[0] in _HARMLESS or any(key[: len(owned)] == owned for owned in CHAIN_KEYS)
        return is_harmless and not redact.credentials_in(tree.nested(key, value))

    text = yamlfile.read_text(hosted.config_file)
    config = yamlfile.parse(text, hosted.config_file)
    unwanted = {key: value for key, value in tree.leaves(config) if not is_allowed(key, value)}
    files.write(hosted.config_file, yamledit.rewrite(text, tree.merged(config, {}, unwanted), hosted.config_file))
    return [tree.dotted(key) for key, value in unwanted.items() if value not in (None, "", [])]


def _variables(hosted: Agent, live: Present, declared: Config, approved: approvals.Approvals) -> list[str]:
    def is_allowed(name: str, value: str) -> bool:
        is_forbidden = any(fnmatchcase(name.upper(), each.upper()) for each in declared.limits.forbidden_secrets)
        is_accepted = live.variables.get(name) == value or approvals.covers(approved, "env", name, files.digest(value))
        return is_accepted and not is_forbidden

    text = files.read_any_text(path := hosted.home / ".env")
    unwanted = [name for name, value in envfile.parse(text).items() if not is_allowed(name, value)]
    # A key that was replaced on the host since the backup must not vanish together with its old value.
    newer = {name: live.variables[name] for name in unwanted if name in live.variables}
    newer = {name: value for name, value in newer.items() if is_allowed(name, value)}
    if unwanted:
        files.write(path, f"{envfile.without(text, unwanted).rstrip()}\n{envfile.render(newer)}".lstrip(), 0o600)
    return [name for name in unwanted if name not in (*newer, *declared.env, *declared.secret_names)]


def _files(live: Present) -> list[str]:
    dropped = []
    for name in _NEVER_BACK:
        if (path := layout.HOME / name).is_file():
            dropped += [f"~/{name}"] if files.read_bytes(path) != live.files.get(path, [None])[0] else []
            path.unlink()
    for path, (content, changed_at) in live.files.items():
        if path == layout.HOME / _KNOWN_HOSTS and path.is_file():
            lines = dict.fromkeys([*files.read_bytes(path).splitlines(), *content.splitlines(), b""])
            files.write(path, b"\n".join(lines), 0o600)
        elif not path.exists() or path.stat().st_mtime <= changed_at:
            files.write(path, content, 0o600)
    return dropped


def drop_pending_work(hosted: Agent) -> None:
    """Keep Hermes from sending again the replies that were on their way, and from resuming the running turns."""
    (hosted.home / ".clean_shutdown").touch(0o600)
    try:
        with closing(sqlite3.connect(hosted.home / "state.db")) as history, history:
            tables = {name for (name,) in history.execute("SELECT name FROM sqlite_master")}
            # The end of a delegate in the background, even by a kill, would begin a turn.
            for table in tables & {"delivery_obligations", "async_delegations"}:
                history.execute(f"DELETE FROM {table}")
    except sqlite3.Error as error:
        raise Failure(f"{hosted.home / 'state.db'}: cannot be changed ({error}).") from None
