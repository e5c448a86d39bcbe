"""Hermes lets in whoever is in a pairing store, whatever the allow list says."""

from collections.abc import Iterator
from pathlib import Path

from hermesctl.base import files
from hermesctl.base.run import Run
from hermesctl.contract import ways_in
from hermesctl.hermes.agent import Agent


def take_away(hosted: Agent, variables: dict[str, str], run: Run) -> None:
    """Each pairing of someone whom these variables do not list. The caller acts as the agent."""
    for path, platform, paired in _stores(hosted.home):
        listed = ways_in.ids(variables.get(ways_in.variable(platform, "allowed_users"), ""))
        leaving = ", ".join(user for user in paired if user not in listed)
        # No drift: the audit asks the gate, and names them itself.
        if leaving and run.change(f"take away the pairing of {leaving} on {platform}", is_drift=False):
            files.write_json(path, {user: entry for user, entry in paired.items() if user in listed})
            run.notes.append(f"Took away the pairing of {leaving} on {platform}, whom the declaration does not list.")


def _stores(home: Path) -> Iterator[tuple[Path, str, files.Data]]:
    for folder in ways_in.PAIRING_FOLDERS:
        for path in sorted((home / folder).glob("*-approved.json")):
            yield path, path.name.removesuffix("-approved.json"), files.read_json(path)
