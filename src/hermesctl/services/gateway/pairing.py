"""Hermes lets in whoever is in a pairing store, whatever the allowlist says."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from hermesctl.base import files, log
from hermesctl.base.errors import Failure
from hermesctl.base.run import Run
from hermesctl.contract import access_variables
from hermesctl.hermes.agent import Agent


@dataclass(frozen=True)
class Store:
    path: Path
    platform: str
    strangers: list[str]
    listed: files.Data

    def take_away(self) -> None:
        with log.ignoring(Failure, OSError):
            return files.write_json(self.path, self.listed)
        return self.path.unlink()  # on a full disk. The listed people get in without a pairing


def undeclared(home: Path, variables: dict[str, str]) -> Iterator[Store]:
    """Yield each store that pairs someone whom these variables do not list. The caller acts as the agent."""
    for folder in access_variables.PAIRING_FOLDERS:
        for path in sorted((home / folder).glob("*-approved.json")):
            platform, paired = path.name.removesuffix("-approved.json"), files.Data()
            with log.ignoring(Failure, OSError, RecursionError):  # Hermes cannot read such a file either
                paired = files.read_json(path)
            listed = access_variables.ids(variables.get(access_variables.variable(platform, "allowed_users"), ""))
            if strangers := [user for user in paired if user not in listed]:
                yield Store(path, platform, strangers, {user: paired[user] for user in paired if user in listed})


def take_away(hosted: Agent, variables: dict[str, str], run: Run) -> None:
    """Take away the undeclared pairings in a converge. The caller acts as the agent."""
    for store in undeclared(hosted.home, variables):
        who = f"{', '.join(store.strangers)} on {store.platform}"
        # No drift: the audit asks the gate, and names them itself.
        if run.change(f"take away the pairing of {who}", is_drift=False):
            store.take_away()
            run.note(f"Took away the pairing of {who}, whom the declaration does not list.")
