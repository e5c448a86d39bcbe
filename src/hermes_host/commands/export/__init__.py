"""`hermes-host export`: what was added on a host, as YAML to paste. The inventory is only read."""

import json
import textwrap

from hermes_host.commands import remote
from hermes_host.commands.export import paste, widening
from hermes_host.commands.export.additions import Additions
from hermes_host.inventory.host import Host
from hermesctl.base import redact
from hermesctl.base.errors import BadInput
from hermesctl.base.files import Data
from hermesctl.contract import layout


def of(host: Host) -> Data:
    """Return the report. Its `yaml` is the text to paste, with the other fields as comments."""
    # A file that is passed over may hold a setting to repeat, or a variable whose name a new secret would get.
    if locked := ", ".join(sorted(host.variables.loader.locked_vaults)):
        raise BadInput(f"{locked} cannot be opened, and export has to see all variables.\nCheck the vault password.")
    return report(host, json.loads(remote.on(host, ["run-export"], captures=True)))


def report(host: Host, found: Data) -> Data:
    new = Additions(host, found)
    secrets, taken = [], set(host.variables.names())
    for name in new.new_secrets():
        variable = f"vault_{name.lower()}"
        while variable in taken:  # or the agent could choose which of the vault's values it is given
            variable += "_2"
        taken.add(variable)
        secrets.append({"name": name, "vault": variable, "source": new.source_of(name)})
    added = new.settings | {"hermes_secrets": {each["name"]: paste.Reference(each["vault"]) for each in secrets}}
    added = {name: value for name, value in added.items() if value}
    widens = list(widening.of(new.settings, new.own_secrets, host.settings))
    remarks = {"widens": widens, "left_out": new.left_out, "notes": new.notes}
    remarks = {kind: list(dict.fromkeys(map(new.secrets.hidden_in, texts))) for kind, texts in remarks.items()}

    lines = [f"Added on {host.name}. The agent may have written any of it, so read it before you paste it."]
    lines = lines if added else [f"Nothing to paste for {host.name}."]
    for title, texts in zip(("MAY WIDEN ACCESS", "Left out", "Note"), remarks.values(), strict=True):
        lines += [f"{title}: {text}" for text in texts]
    if secrets:
        lines.append("Before `hermes-host up`, which removes them there, copy these values with `ansible-vault edit`:")
        lines += [f"  {each['vault']}: {each['source']}" for each in secrets]
        lines.append(f"To see them: hermes-host ssh {host.name} runuser -u {layout.USER} cat {layout.HERMES_HOME}/FILE")
    text = _comments(lines)
    for name, value in added.items():
        advice, block = paste.setting(host.variables, name, value)
        text += f"\n{_comments([advice])}{block}"
    return {"host": host.name, "settings": list(added), "secrets": secrets, **remarks, "yaml": text}


def _comments(lines: list[str]) -> str:
    wrapper = textwrap.TextWrapper(116, "# ", "#   ", break_long_words=False, break_on_hyphens=False)
    return "".join(f"{wrapper.fill(redact.printable(line))}\n" for line in lines)
