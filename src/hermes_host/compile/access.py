"""The agent's SSH aliases and identities, and who may log in."""

from urllib.parse import urlsplit

from hermes_host.compile.draft import Draft
from hermesctl.contract import desired


def add(draft: Draft) -> desired.Access:
    ssh, forgejo = draft.declaration.ssh, None
    if forge := ssh.forgejo:
        draft.need_secret(("hermes_ssh", "forgejo"), forge.token_env)
        forgejo = desired.Forgejo(host=urlsplit(forge.url).netloc, user=forge.user, token_env=forge.token_env)
    hosts = {alias: desired.SshHost(**each.model_dump()) for alias, each in ssh.hosts.items()}
    git = desired.GitIdentity(name=ssh.git_name, email=ssh.git_email)
    root_keys = lxc.ssh_keys if (lxc := draft.declaration.lxc) else None
    return desired.Access(hosts=hosts, git=git, forgejo=forgejo, inbound=ssh.inbound, root_keys=root_keys)
