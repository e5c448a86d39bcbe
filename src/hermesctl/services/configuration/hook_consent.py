"""Consent to the declared shell hooks, without which Hermes skips them, as a service has no terminal at which to ask.

Consent is given for each event and command, so it never covers a hook that the agent adds.
"""

from hermesctl.base import files, references, tree
from hermesctl.base.run import Loaded, Run
from hermesctl.contract import shell_hooks
from hermesctl.contract.desired import Config
from hermesctl.hermes.agent import Agent

_BY, _US = "approved_by", "hermes-host"  # Hermes keeps a field that it does not know


def reconcile(hosted: Agent, desired: Config, run: Run) -> None:
    """Have our entries be those of the declaration. What the owner has allowed at a terminal stays."""
    path, wanted = hosted.home / "shell-hooks-allowlist.json", []
    for place, entry in shell_hooks.entries(desired.home):
        if place[2:] and (command := shell_hooks.command(entry)):
            # Hermes compares the command with its variables filled in.
            variables = hosted.environment() | desired.env | run.secrets
            wanted.append({"event": place[1], "command": references.filled(command, variables).strip(), _BY: _US})
    stored = files.read_json(path)
    listed = stored["approvals"] if isinstance(stored.get("approvals"), list) else []
    ours = [each for each in listed if tree.get(each, [_BY]) == _US]
    if ours == wanted:
        return
    run.reloads.append(Loaded.SETTINGS)
    # No command is shown, as one may hold the value of a secret.
    events = ", ".join(sorted({each["event"] for each in wanted}))
    what = (
        f"consent to the declared hooks on {events}" if wanted else "take back the consent to hooks no longer declared"
    )
    if run.change(what):
        others = [each for each in listed if each not in ours and _hook_of(each) not in map(_hook_of, wanted)]
        files.write_json(path, stored | {"approvals": [*others, *wanted]})


def _hook_of(consent: object) -> list[object]:
    return [tree.get(consent, [key]) for key in ("event", "command")]
