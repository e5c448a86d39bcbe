"""`rotate-key`. The host makes the key and tries it, and the inventory says where."""

import json
import tempfile

import click

from hermes_host.commands import remote
from hermes_host.inventory import fleet, key_places
from hermes_host.inventory.sources import Sources
from hermesctl.base import redact, table, typed
from hermesctl.base.files import Data


def run(inventory: Sources, name: str, step: str, *, is_quiet: bool) -> Data:
    """Return the report. The key is shown at once, as a backup and the trials take a while."""
    host = fleet.one(inventory, name, "unread")
    keys = json.loads(remote.on(host, ["run-rotate-key", step], captures=True))
    if not is_quiet:
        click.echo(f"The agent's {'' if step == 'show' else 'new '}SSH key:\n{keys['key']}")
        if keys["retired"]:
            click.echo("\n".join(["Retired:", *keys["retired"]]))
    places = key_places.of(inventory, host, [keys["key"], *keys["used"], *keys["retired"]])
    with tempfile.TemporaryFile() as stream:
        stream.write(json.dumps(typed.dump(places)).encode())
        stream.seek(0)
        tried = json.loads(remote.on(host, ["run-rotate-key", "try"], stdin=stream, captures=True, warns=False))
    is_done = not (tried["backup_failure"] or any(map(_to_do, tried["places"])))
    return {"host": name, "key": keys["key"], "retired": keys["retired"], **tried, "done": is_done}


def text(report: Data) -> str:
    places, again = report["places"], f"hermes-host rotate-key {report['host']} --check"
    rows = ([each["name"], each["address"], each["key"], each["old_key"] or "-"] for each in places)
    lines = ["", table.render(("PLACE", "ADDRESS", "THIS KEY", "RETIRED KEYS"), rows), ""] if places else []
    lines += [redact.printable(f"{each['name']}: {step}") for each in places if (step := _to_do(each))]
    if report["backup_failure"]:
        lines.append(
            f"No backup has this key yet, so a new container would take the retired one. {report['backup_failure']}"
        )
    lines.append(
        "Only the inventory's places and the home's clones are known. If you gave the key to others, see to them."
    )
    return "\n".join([*lines, "Nothing is left to do at these." if report["done"] else f"Then run: {again}"])


def _to_do(place: Data) -> str:
    # Nobody has said that the agent needs a clone of its own making.
    lacks_it = place["declared"] and place["key"] in ("refuses", "read-only")
    has_the_old = place["old_key"] == "accepts"
    if not (lacks_it or has_the_old):
        is_known = place["key"] == "accepts" and place["old_key"] in (None, "refuses")
        return "" if is_known or not place["declared"] else f"It could not be asked. {place['said']}".strip()
    if place["name"].startswith("pve_grant"):
        return "Set pve_grant.key to this key, and run: ansible-playbook hermes_host.agent.pve_grant"
    where = "to authorized_keys" if place["right"] == "login" else f"as a deploy key with {place['right']} access"
    return " ".join(
        [*([f"Add this key {where}."] if lacks_it else []), *(["Remove the retired key."] if has_the_old else [])]
    )
