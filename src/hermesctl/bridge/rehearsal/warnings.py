"""What Hermes has warned of so far, and what it warns of in the rest of a gateway's start and in its quick checks."""

import os
import re
from contextlib import suppress
from pathlib import Path

from hermesctl.base.files import Data
from hermesctl.bridge import api
from hermesctl.bridge.rehearsal import capture, doctors, gate, sandbox

# The methods with which a gateway reads and checks its settings. They go by name, so those of later releases run too.
_AT_THE_START = re.compile(r"_(load|warn|start_log)_\w+")


def answer(request: Data) -> Data:
    runner = gate.runner()
    with sandbox.without_programs(), capture.listening():
        for name in filter(_AT_THE_START.fullmatch, dir(runner)):
            with suppress(TypeError, AttributeError, OSError):  # it needs arguments, or a gateway that runs
                getattr(runner, name)()
        if reason := api._own_policy_open_startup_violation(runner.config):
            capture.note("gateway.run", f"Refusing to start: {reason}")
        for text in api.run_security_audit(hermes_home=Path(os.environ["HERMES_HOME"]), config=api.load_config()):
            capture.note("hermes_cli.security_audit_startup", text)
        if advisory := api.gateway_log_message(api.detect_compromised()):
            capture.note("hermes_cli.security_advisories", advisory)
    doctors.run_the_quick_ones()
    return {"warnings": capture.caught}
