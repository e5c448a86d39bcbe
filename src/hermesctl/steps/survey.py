"""A first look, before anything changes. It runs on a bare host, so it imports only the standard library."""

import platform
from pathlib import Path

from hermesctl import records
from hermesctl.errors import Failure
from hermesctl.files import Data
from hermesctl.steps import Run


def reconcile(desired: Data, run: Run) -> None:
    system = platform.freedesktop_os_release()
    if (system["ID"], system.get("VERSION_ID")) != ("debian", "13"):
        raise Failure(f"This host runs {system['PRETTY_NAME']}. hermes-host needs Debian 13.")
    if not Path("/run/systemd/system").is_dir():
        raise Failure("This host was not booted with systemd, which runs the gateway.")
    run.facts["fresh"] = not records.release_file().exists()
    if run.check and run.facts["fresh"]:
        for thing in desired["installs"]:
            run.change(f"install {thing}")
