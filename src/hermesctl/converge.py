"""The entry point for Ansible: bring one part of the host to its desired state."""

import os
from contextlib import ExitStack, suppress

from hermesctl import files, layout, redact
from hermesctl.errors import Failure
from hermesctl.files import Data
from hermesctl.steps import Run


def main(request: Data, *, check: bool) -> Data:
    """Run `hermesctl.steps.<step>.reconcile`, and give the outcome in Ansible's terms."""
    os.umask(0o022)
    step, desired = request["step"], request["desired"]
    run = Run(check=check, secrets=request["secrets"], reloads=request["reloads"], connection=request["connection"])
    result: Data = {}
    # Collected first too, as a step may remove the only copy of a secret that its diff shows.
    secrets = _secrets(run)
    try:
        with ExitStack() as stack:
            if not check:
                stack.enter_context(files.locked(layout.CONVERGE_LOCK, wait=1800))
            run.step(step, desired)
    except Failure as failure:
        result = {"failed": True, "msg": str(failure)}
    except OSError as error:
        result = {"failed": True, "msg": f"{error.filename or step}: {error.strerror}"}
    result |= {
        **run.facts,
        "changed": bool(run.changes),
        "changes": [change.what for change in run.changes],
        "notes": run.notes,
        "reloads": run.reloads,
        "diff": [change.as_diff() for change in run.changes],
    }
    cleaned: Data = redact.data(result, secrets)
    return cleaned


def _secrets(run: Run) -> set[str]:
    # On a bare host there is no agent yet, nor the packages that read its files.
    with suppress(Failure, ImportError):
        from hermesctl import agent

        return agent.hosted().secrets() | set(run.secrets.values())
    return set(run.secrets.values())
