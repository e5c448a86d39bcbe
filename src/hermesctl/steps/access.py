"""The agent's way out into the lab, and everyone's way in."""

import re
from pathlib import Path

from hermesctl import agent, files, process, records
from hermesctl.agent import Agent
from hermesctl.errors import Failure
from hermesctl.files import Data
from hermesctl.steps import Run, packages

_CLIENT_CONFIG = Path("/etc/ssh/ssh_config.d/hermes-host.conf")
_KNOWN_HOSTS = Path("/etc/ssh/hermes-host.known_hosts")
_SERVER_CONFIG = Path("/etc/ssh/sshd_config.d/00-hermes-host.conf")  # sshd takes the first value that it reads
_AUTHORIZED_KEYS = Path("/etc/ssh/hermes-host.authorized_keys")
_SSHD_UNITS = ("ssh.socket", "ssh.service")
_KEYS_ONLY = {
    "authorizedkeysfile": str(_AUTHORIZED_KEYS),
    "authorizedkeyscommand": "none",
    "trustedusercakeys": "none",
    "authenticationmethods": "publickey",
}


def reconcile(desired: Data, run: Run) -> None:
    hosted, earlier = agent.hosted(), records.desired("access")
    if run.connection == "trial":  # a throw-away container is reached with a key of its own
        desired = desired | {"inbound": None}
    inbound = desired["inbound"]
    packages.ensure("access", ["openssh-client", *(["openssh-server"] if inbound else [])], run)
    run.file(_CLIENT_CONFIG, desired["client_config"].replace("@KNOWN_HOSTS@", str(_KNOWN_HOSTS)))
    run.file(_KNOWN_HOSTS, desired["known_hosts"])
    with hosted.acting():
        _own_key(hosted, run)
        _git_identity(hosted, desired["git"], run)
        _forgejo_login(hosted, desired["forgejo"], earlier.get("forgejo"), run)
    _inbound(inbound, earlier.get("inbound"), run)
    run.record("access", desired)


def public_key(hosted: Agent) -> str:
    return files.read_text(_key_file(hosted).with_suffix(".pub")).strip()


def _key_file(hosted: Agent) -> Path:
    return Path(hosted.user.pw_dir, ".ssh/id_ed25519")


def _own_key(hosted: Agent, run: Run) -> None:
    key = _key_file(hosted)
    if not key.exists() and run.change("make the agent's SSH key"):
        key.parent.mkdir(mode=0o700, exist_ok=True)
        process.output(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key])
        run.notes.append(f"The agent's new SSH key: {public_key(hosted)}")
    elif key.exists() and not public_key(hosted) and run.change("restore the public half of the agent's SSH key"):
        files.write(key.with_suffix(".pub"), process.output(["ssh-keygen", "-y", "-f", key]), 0o644)


def _git_identity(hosted: Agent, identity: dict[str, str], run: Run) -> None:
    for name, value in identity.items():
        command = ["git", "config", "--file", f"{hosted.user.pw_dir}/.gitconfig", f"user.{name}"]
        current = process.attempt(command, env=hosted.environment()).stdout.removesuffix("\n")
        if current != value and run.change(f"set git's user.{name}"):
            process.output([*command[:-1], "--", command[-1], value], env=hosted.environment())


def _forgejo_login(hosted: Agent, wanted: Data | None, earlier: Data | None, run: Run) -> None:
    """fj takes its token from this file only."""
    path = Path(hosted.user.pw_dir, ".local/share/forgejo-cli/keys.json")
    store = files.read_json(path)
    logins = {host: login for host, login in store.get("hosts", {}).items() if not earlier or host != earlier["host"]}
    if wanted:
        token = run.secrets[wanted["token_env"]]
        logins[wanted["host"]] = {"type": "Application", "name": wanted["user"], "token": token}
    if logins != store.get("hosts", {}) and run.change("set fj's login"):
        files.write_json(path, {"aliases": {}, "default_ssh": []} | store | {"hosts": logins})


def _inbound(keys: list[str] | bool | None, earlier: list[str] | bool | None, run: Run) -> None:
    listed = "".join(f"{key}\n" for key in keys) if isinstance(keys, list) else ""
    if listed and run.connection == "ssh" and listed != files.read_text(_AUTHORIZED_KEYS):
        _require_own_key(listed)
    run.file(_AUTHORIZED_KEYS, listed)
    settings = "".join(f"{name} {value}\n" for name, value in _KEYS_ONLY.items()) if listed else ""
    changed = run.file(_SERVER_CONFIG, settings)

    if keys is False:
        states = process.attempt(["systemctl", "show", "--value", "--property=ActiveState,LoadState", *_SSHD_UNITS])
        if {"active", "loaded"} & set(states.stdout.split()) and run.change("turn sshd off"):
            process.output(["systemctl", "mask", "--now", *_SSHD_UNITS])
    elif earlier is False and run.change("turn sshd on again"):
        process.output(["systemctl", "unmask", *_SSHD_UNITS])
        process.attempt(["systemctl", "start", "ssh.service"])
    if listed and not run.check:
        Path("/run/sshd").mkdir(exist_ok=True)
        in_effect = process.output(["/usr/sbin/sshd", "-T"]).splitlines()
        if ignored := [line for line in settings.splitlines() if line not in in_effect]:
            raise Failure(f"sshd does not apply `{ignored[0]}`. /etc/ssh/sshd_config must include sshd_config.d first.")
    if changed and keys is not False:
        process.attempt(["systemctl", "try-restart", "ssh.service"])  # open sessions stay


def _require_own_key(listed: str) -> None:
    """The last login is most likely the one that this run came in by."""
    process.attempt(["journalctl", "--sync"])
    log = process.attempt(["journalctl", "--identifier=sshd-session", "--grep=^Accepted ", "--lines=1", "--output=cat"])
    used = re.findall(r"SHA256:\S+", log.stdout)
    declared = process.attempt(["ssh-keygen", "-l", "-f", "-"], stdin=listed).stdout
    if "Accepted" in log.stdout and not (used and used[0] in declared):
        raise Failure("hermes_ssh.inbound: lacks the key that this run logged in with, and would lock you out. Add it.")
