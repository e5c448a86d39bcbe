"""Taking back the answers of "Always" that the owner has neither declared nor approved."""

from hermesctl.base import files, redact, tree, yamledit
from hermesctl.base.files import Data
from hermesctl.base.run import Loaded, Run
from hermesctl.contract import command_allowlist
from hermesctl.contract.command_allowlist import KEY
from hermesctl.contract.desired import Config
from hermesctl.hermes import approvals
from hermesctl.hermes.agent import Agent


def revoke(hosted: Agent, text: str, config: Data, desired: Config, run: Run) -> Data:
    """Remove the entries from the agent's config, which has this text. Return the config without them."""
    if not (listed := command_allowlist.entries(config)):
        return config
    allowed = approvals.allowed_commands(config, desired.home)
    if not (unwanted := [f"`{entry}`" for entry in listed if entry not in allowed]):
        return config
    new = config | {KEY: [entry for entry in listed if entry in allowed]}
    named = redact.printable(redact.text(", ".join(unwanted), run.secrets.values()))
    # The gateway holds the list in memory, and would write it back at the next "Always".
    run.reloads.append(Loaded.SETTINGS)
    # No drift: the audit asks Hermes' guard, and names each entry itself.
    if run.change(f"remove {named} from {KEY}, so that Hermes asks again", is_drift=False):
        files.write(hosted.config_file, yamledit.rewrite(text, new, hosted.config_file))
        run.note(f"Hermes asks again before {named}. To allow that for good, declare it in hermes_config.{KEY}.")
    return new


def with_approved(declared: Data, config: Data) -> Data:
    """Return the declared settings. If the list is among them, it keeps the approved entries that the config has."""
    if KEY not in declared:
        return declared
    listed, allowed = command_allowlist.entries(config), approvals.allowed_commands(config, declared)
    is_as_allowed = sorted(map(str, listed)) == sorted(map(str, allowed))  # Hermes writes it in any order
    return tree.merged(declared, {KEY: config.get(KEY, allowed) if is_as_allowed else allowed})
