"""Revoking the pairings that have been written since the last check."""

import logging
from collections.abc import Iterator

from hermesctl.base import redact
from hermesctl.base.errors import Failure
from hermesctl.contract.findings import finding, some
from hermesctl.hermes.agent import Agent
from hermesctl.services.gateway import pairing
from hermesctl.services.monitor.state import Problem

_REVOKED = "To let them in, list them in hermes_chat. To see who has paired them, run: hermes-host logs HOST"


def revoke(hosted: Agent) -> Iterator[Problem]:
    """Yield a problem for each store that let someone in. The agent can write these files, so they can be anything."""
    try:
        variables = hosted.managed_variables()
        with hosted.acting():
            stores = list(pairing.undeclared(hosted.home, variables))
    except (Failure, OSError) as error:
        message = _as_text(hosted, f"The check of pairings could not run. {error}")
        yield Problem(finding("watch.incomplete", message), "pairings")
        return
    for store in stores:
        try:
            with hosted.acting():  # without the home's lock, which the agent could keep for ever
                store.take_away()
            outcome, fix = "The pairing has been taken away.", _REVOKED
        except (Failure, OSError) as error:
            logging.getLogger(__name__).info("A pairing cannot be revoked: %s", error)
            outcome, fix = "The pairing could not be taken away.", _as_text(hosted, f"Delete {store.path}.")
        who = _as_text(hosted, f"{some(store.strangers, 30)} on {store.platform}")
        message = f"A pairing has let in {who}, whom no list names. {outcome}"
        yield Problem(finding("access.stranger", message, fix), who[:100], check="pairings")


def _as_text(hosted: Agent, text: str) -> str:
    return redact.printable(redact.text(text, hosted.secrets()))
