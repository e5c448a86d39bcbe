"""The variable pve_grant of a node, and the sudoers rule that it stands for."""

import re
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field, ValidationError

from hermes_host.declaration.lxc import SSH_KEY
from hermes_host.declaration.parse import explain
from hermes_host.declaration.types import OneOrMore, Section, matching, setting
from hermesctl.base.errors import BadInput
from hermesctl.base.files import Data

_HOMES = "/var/lib/hermes-grant"
_HEADER = "# Written by hermes-host's pve_grant.\n"
_ApiPath = Annotated[str, matching(r"(/[A-Za-z0-9_][A-Za-z0-9_.-]*)+", "must be one API path, without wildcards.")]


class Grant(Section):
    """What the agent may do on a node."""

    key: Annotated[str, matching(SSH_KEY, "must be the agent's public key, on one line.")] = setting(
        example="ssh-ed25519 AAAA hermes"
    )
    """The agent's public key."""
    user: Annotated[str, matching(r"[a-z][a-z0-9_-]{0,31}", "must be a user name in lower case.")] = setting(
        "hermes", example="agent"
    )
    """The account to make. It must not exist for any other purpose."""
    guests: Annotated[list[Annotated[int, Field(ge=100)]], OneOrMore] = setting([], example=[208])
    """Ids for `pct status` and `pct exec`. The agent is root in each of them, so a privileged guest and the agent's own
    container are refused."""
    api_paths: list[_ApiPath] = setting(
        ["/version", "/nodes", "/cluster/status", "/cluster/resources"], example=["/version"]
    )
    """Paths for `pvesh get`."""
    pull_and_push_as_root_on_the_cluster: bool = False
    """Also allow `pct pull` and `pct push`, which read and write any file of the node."""
    revoked: bool = False
    """Remove the account and its rule."""


def compiled(written: Any, agents: Sequence[int] = (), passwd: str = "", keys: str = "") -> Data:
    """Return what the role writes on a node, and the accounts that it removes.

    `agents` are the ids of the containers in hermes_hosts. `passwd` has the node's accounts, and `keys` the lines of
    each grant's authorized_keys, after the file's name.
    """
    granted = re.findall(rf"(?m)^([^:\n]+):.*:{_HOMES}/\1:", passwd)
    if written is None and not granted:
        raise BadInput("pve_grant: is not set, and this node has no grant.\nSet it, or take the node out of pve_nodes.")
    if written is None:
        return {"is_granted": False, "to_revoke": list(map(_account, granted))}
    try:
        grant = Grant.model_validate(written)
    except ValidationError as error:
        raise BadInput("\n".join(f"pve_grant: {problem}" for problem in explain(error, Grant, written))) from None
    account = _account(grant.user)
    # An account with another key is another agent's, which another inventory may have granted.
    with_this_key = re.findall(rf"(?m)^{_HOMES}/([^/]+)/\S+ \S+ {re.escape(grant.key.split()[1])}(?!\S)", keys)
    renamed = [_account(user) for user in granted if user in with_this_key and user != grant.user]
    # A wildcard spans words, so each one follows an id and a space.
    verbs = ["status {}", "exec {} -- *"]
    if grant.pull_and_push_as_root_on_the_cluster:
        verbs += ["pull {} *", "push {} *"]
    commands = [
        "/usr/sbin/pct list",
        *(f"/usr/sbin/pct {verb.format(guest)}" for guest in grant.guests for verb in verbs),
        *(f"/usr/bin/pvesh get {path}{form}" for path in grant.api_paths for form in ("", " --output-format json")),
    ]
    rules = "".join(f"{grant.user} ALL=(root) NOPASSWD: {command}\n" for command in commands)
    home, service = account["home"], account["pam_file"].rpartition("/")[2]
    guests = list(map(str, grant.guests))
    # sudo asks PAM about the account at each call, also where it asks for no password.
    defaults = f"Defaults:{grant.user} pam_acct_mgmt, pam_service={service}, pam_login_service={service}\n"
    check = f"account requisite pam_exec.so seteuid stdout quiet {' '.join([f'{home}/check_guests.py', *guests])}\n"
    return account | {
        "is_granted": not grant.revoked,
        "to_revoke": [*renamed, *([account] if grant.revoked else [])],
        "authorized_keys": f"restrict,pty {grant.key}\n",
        "sudoers": _HEADER + defaults + rules,
        "pam": f"{_HEADER}{check}@include sudo\n",
        "to_check": [*guests, "--key", grant.key, "--agents", *map(str, sorted(set(agents)))],
    }


def _account(user: str) -> Data:
    return {
        "user": user,
        "home": f"{_HOMES}/{user}",
        "sudoers_file": f"/etc/sudoers.d/hermes-grant-{user}",
        "pam_file": f"/etc/pam.d/hermes-grant-{user}",
    }
