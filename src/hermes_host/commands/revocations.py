"""The credentials that outlive an agent, each with where to revoke it. Only names are known here."""

from collections.abc import Iterator
from urllib.parse import urlsplit

from hermes_host.compile.backup import PASSWORD
from hermes_host.inventory import key_places
from hermes_host.inventory.host import Host
from hermes_host.inventory.sources import Sources
from hermesctl.base import references, tree
from hermesctl.contract import providers
from hermesctl.contract.platforms import PLATFORMS
from hermesctl.contract.retirement import Report

_BOTS = {
    "telegram": "with /revoke, in a chat with @BotFather",
    "discord": "in Discord's developer portal, under the application's Bot",
    "slack": "in the Slack app's settings, or delete the app",
}
_UNKNOWN = "at the service that has issued it"


def lines(inventory: Sources, host: Host, report: Report, token: str | None) -> Iterator[str]:
    """`token` is the one for Proxmox, for a host with a container."""
    assert host.declaration
    for name in sorted({*host.declaration.secrets, *report.declared} - {PASSWORD}):
        yield f"{name}: {_where(name, host)}"
    for each in report.own:
        where = f"in your account with {each.provider}" if each.provider else _where(each.name, host)
        yield f"{each.name} in {each.file}: {where}"
    yield from (f"any in a file that could not be read. {why}" for why in report.unread)
    yield from (f"any that ~/{path} has held, from hermes_files: {_UNKNOWN}" for path in host.desired.files)
    for name in host.desired.gateway.watch.urls:
        yield f"the URL of {name}: at the service that it names. Delete its check, topic or token"
    places = key_places.of(inventory, host, list(filter(None, [report.public_key])))
    yield f"the agent's SSH key: wherever you have added it. {report.public_key}".rstrip()
    for place in places:
        yield f"  {place.name}: at {place.address}"
    if any(place.name.startswith("pve_grant") for place in places):
        yield "  For pve_grant, set `revoked: true`, and run: ansible-playbook hermes_host.agent.pve_grant"
    if token:
        yield f"the grants of {token} beyond this guest: see `pveum acl list`, and delete those that no host needs"


def _where(name: str, host: Host) -> str:
    assert host.declaration
    declared, desired = host.declaration, host.desired
    for platform in PLATFORMS.values():
        if name in platform.secrets:
            return _BOTS.get(platform.name, f"in the bot's account on {platform.name}")
    for model in declared.models:
        if model.key_env == name:
            return f"at {urlsplit(model.base_url or '').hostname or model.provider}"
    if issuers := [provider for provider, row in providers.BUILT_IN.items() if name in row.keys]:
        return f"in your account with {issuers[0]}"
    if (forge := desired.access.forgejo) and forge.token_env == name:
        return f"at {forge.host}, among the applications of {forge.user}"
    if desired.backup and name in desired.backup.secret_names:
        return "at the storage of the backups. You need some login there to restore one"
    settings = tree.strings(declared.model_dump(mode="json", by_alias=True, warnings=False))
    users = [tree.dotted(key[:2]) for key, text in settings if name in (text, *references.variables(text))]
    return f"at the service behind {' and '.join(dict.fromkeys(users))}" if users else _UNKNOWN
