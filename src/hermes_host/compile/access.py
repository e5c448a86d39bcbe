"""The agent's SSH aliases and identities, and who may log in."""

from urllib.parse import urlsplit

from hermes_host.compile.draft import Draft
from hermesctl import layout
from hermesctl.files import Data

_AGENT = f"Match localuser {layout.USER}"


def add(draft: Draft) -> Data:
    ssh, forgejo = draft.declaration.ssh, None
    blocks, known = [], []
    for alias, each in ssh.hosts.items():
        blocks.append(
            f"{_AGENT} originalhost {alias}\n  HostName {each.host}\n  User {each.user}\n  Port {each.port}\n"
        )
        address = each.host if each.port == 22 else f"[{each.host}]:{each.port}"
        known.append(f"{address.lower()} {each.host_key}\n")
    if pinned := ",".join(dict.fromkeys(each.host for each in ssh.hosts.values())):
        blocks.append(f"{_AGENT} host {pinned}\n  StrictHostKeyChecking yes\n  UserKnownHostsFile /dev/null\n")
    # Nobody is there to answer a question. A host that is not pinned is trusted at first sight.
    blocks.append(
        f"{_AGENT}\n  GlobalKnownHostsFile @KNOWN_HOSTS@\n  StrictHostKeyChecking accept-new\n  BatchMode yes\n"
        "  ConnectTimeout 20\n  ServerAliveInterval 20\n"
    )
    if ssh.forgejo:
        draft.need_secret(("hermes_ssh", "forgejo"), ssh.forgejo.token_env)
        forgejo = {
            "host": urlsplit(ssh.forgejo.url).netloc,
            "user": ssh.forgejo.user,
            "token_env": ssh.forgejo.token_env,
        }
    return {
        "client_config": "# Written by hermes-host.\n" + "".join(blocks),
        "known_hosts": "".join(known),
        "git": {"name": ssh.git_name, "email": ssh.git_email},
        "forgejo": forgejo,
        "inbound": ssh.inbound,
    }
