"""Start a gateway that the config's step stopped, in a run that has not reached the gateway's own step."""

from hermesctl.files import Data
from hermesctl.gateway import hold
from hermesctl.steps import Run, gateway


def reconcile(desired: Data, run: Run) -> None:
    if hold.reasons() == ["units"]:
        gateway.reconcile(desired, run, may_upgrade=False)
