"""The host's part of `hermes-host retire`: stop the agent, save its data, and name its credentials."""

import io
import json
import re
import socket
from contextlib import redirect_stdout, suppress
from pathlib import Path

from hermesctl.base import envfile, files, log, process, redact, tree, typed, yamlfile
from hermesctl.base.errors import Failure, in_words
from hermesctl.commands import backup, stop
from hermesctl.contract import layout
from hermesctl.contract.findings import some
from hermesctl.contract.retirement import Credential, Report
from hermesctl.engine import uninstall
from hermesctl.hermes import agent, host_name, keys, records, ssh_keys, stopped
from hermesctl.hermes.agent import Agent
from hermesctl.services.backup import fetch, folder, snapshots, state, take
from hermesctl.services.git import sync
from hermesctl.services.restore import allowed
from hermesctl.services.store import apt

# Where the programs in the agent's terminal keep theirs.
_LOGINS_OF_TOOLS = (".git-credentials", ".netrc", ".config/gh/hosts.yml", ".aws/credentials", ".kube/config")


def main(step: str, name: str, *, backs_up: bool, is_destroyed: bool, is_by_ssh: bool) -> None:
    """`save` comes before the question, and `finish` after it."""
    hosted = agent.require_root()
    host_name.require(name)
    if not is_destroyed:
        repository = take.repository().folder if records.is_installed() and state.settings() else None
        uninstall.require_only_our_own([repository] if repository else [])
    if step == "save":
        report = Report(packages=apt.brought_in())
        _save(hosted, report, backs_up=backs_up, is_destroyed=is_destroyed)
        _name_the_credentials(hosted, report)
        print(json.dumps(redact.data(typed.dump(report), hosted.secrets())))
    elif records.is_installed() and not stopped.since():
        raise Failure("The agent was started meanwhile, so its backup is out of date.\nRun: hermes-host retire HOST")
    elif is_destroyed:
        print("[]")
    else:
        print(json.dumps([*_drop_what_was_cut_off(hosted), *uninstall.uninstall(hosted, is_by_ssh=is_by_ssh)]))


def _drop_what_was_cut_off(hosted: Agent) -> list[str]:
    """Do as `start` does, since a later `up` knows of no stop. Return what stays if Hermes is too broken for that."""
    try:
        if records.is_installed():
            with hosted.editing():
                stop.drop_what_was_cut_off(hosted)
    except (Failure, OSError) as error:
        why = redact.text(in_words(error), hosted.secrets())
        return [f"the work that the stop has cut off, which Hermes may resume in that home: {why}"]
    return []


def _save(hosted: Agent, report: Report, *, backs_up: bool, is_destroyed: bool) -> None:
    if not records.is_installed():  # the first converge has failed, or an earlier `retire` was cut short
        report.unsaved += ["Hermes is not installed, so no backup can be checked."] if is_destroyed else []
        return
    if backs_up and not state.settings():
        report.unsaved.append("It has no backups. To get them, set hermes_backup, and run: hermes-host up")
        report.is_stopped = bool(stopped.since())
        return
    with redirect_stdout(io.StringIO()):
        stop.stop()  # first, or the agent would write what the backup lacks
    report.saved.append("Stopped the agent.")
    report.is_stopped = True
    for step in (_sync, _back_up) if backs_up else (_sync,):
        try:
            step(hosted, report)
        except (Failure, OSError) as error:
            report.unsaved.append(host_name.filled_in(in_words(error)))
    brain = hosted.declared.brain()
    with hosted.acting():  # as its SSH aliases are its own
        if is_destroyed and brain and brain.path and is_on_this_host(brain.repo):
            report.unsaved.append("The brain's repository is in this container. Move it to another machine.")
    if is_destroyed and state.settings() and is_on_this_host(take.repository().address):
        report.unsaved.append("The repository of the backups is in this container. Move it to another machine.")


def _sync(hosted: Agent, report: Report) -> None:
    if (brain := hosted.declared.brain()) and brain.path:
        with hosted.acting():
            sync.run(hosted, Path(brain.path))
        report.saved.append("Synced the brain.")


def _back_up(hosted: Agent, report: Report) -> None:
    with backup.locked():
        checked = fetch.check(hosted, take.backup(hosted, snapshots.BEFORE_RETIRING))
    report.saved.append(f"Backed up as the snapshot {checked}, and restored it as a check.")
    known = state.read()
    report.unsaved += [f"The backup does not hold: {some(known.left_out)}."] if known.left_out else []
    report.unsaved += [f"These databases in the backup are damaged: {some(known.damaged)}."] if known.damaged else []


def is_on_this_host(address: str) -> bool:
    """Return whether a repository of git or restic is on this host's own disk, or at one of its own addresses."""
    is_ssh = not re.match(r"(rest|s3):|https?://", address)
    address = re.sub(r"^(local:|file://|rest:|s3:|sftp:(?!//))", "", address)
    if address.startswith("/"):
        return folder.is_lost_with_the_host(Path(address))
    found = re.match(r"(?:[\w+]+://)?(?:[^/]*@)?(?:\[([^]]+)\]|([^:/]+))", address)
    name = found[1] or found[2] if found else ""
    with suppress(socket.gaierror, UnicodeError, FileNotFoundError):
        if is_ssh and (real := re.search(r"(?m)^hostname (.+)", process.attempt(["ssh", "-G", "--", name]).stdout)):
            name = real[1]
        for family, kind, _, _, place in socket.getaddrinfo(name, 0, type=socket.SOCK_DGRAM):
            with log.ignoring(OSError), socket.socket(family, kind) as probe:
                probe.bind(place)  # only an address of this host can be bound, and nothing is sent
                return True
    return False


def _name_the_credentials(hosted: Agent, report: Report) -> None:
    """Name what the files hold, as the inventory knows nothing of what the agent has got for itself."""
    report.declared = config.secret_names if (config := hosted.declared.config()) else []
    home, own = hosted.home, report.own
    with hosted.acting():
        homes = (home, *sorted(home.glob("profiles/*/")))
        stores = [each / name for each in homes for name in (".env", hosted.config_file.name, "auth.json")]
        for path in (*stores, hosted.set_aside_file):
            try:
                own += [Credential(name, str(path), provider) for name, provider in _credentials_in(path)]
            except (Failure, OSError) as error:
                report.unread.append(in_words(error))
        logins = [*map(home.glob, sync.LOGINS), *map(layout.HOME.glob, (*allowed.LOGINS, *_LOGINS_OF_TOOLS))]
        own += [Credential("a login", str(path)) for path in sorted({path for found in logins for path in found})]
        for path in sorted(set(hosted.ssh_key.parent.glob("*")) - {hosted.ssh_key}):
            own += [Credential("an SSH key", str(path))] if b"PRIVATE KEY-----" in ssh_keys.content(path) else []
        with log.ignoring(Failure, OSError):  # its places are listed all the same
            report.public_key = hosted.public_key()


def _credentials_in(path: Path) -> list[tuple[str, str]]:
    """Return the name of each, and its provider if the file says so."""
    if path.name == ".env":
        return [(name, "") for name, value in envfile.read(path).items() if value and redact.may_be_secret(name, value)]
    if path.suffix == ".yaml":
        settings = tree.strings(yamlfile.read(path))
        return [(tree.dotted(key), "") for key, value in settings if redact.is_credential_at(key, value)]
    store = files.read_json(path)
    single = [name for name, login in tree.section(store, "providers").items() if redact.credentials_in({"": login})]
    pooled = [
        (f"the {'login' if entry.get('auth_type') == 'oauth' else 'key'} {entry.get('id')}", pool)
        for pool in keys.pools_of(store)
        for entry in keys.entries_of(store, pool)
        if not str(entry.get("source")).startswith("env:")  # Hermes' note of a variable, which is listed by its name
    ]
    return [*(("the login", name) for name in single), *pooled]
