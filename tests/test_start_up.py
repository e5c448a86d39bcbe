"""A host without `lxc` does not pay for the libraries that it does not need."""

import sys

from support import declare, tools


def test_reading_and_planning_import_no_library_of_proxmox(tmp_path):
    inventory = tools.write_inventory(tmp_path / "hosts.yaml", hermes=declare.settings())
    said = tools.attempt(
        sys.executable, "-X", "importtime", "-c", "from hermes_host.cli import main; main()", "plan", "-i", inventory
    )
    imported = {line.rpartition("|")[2].strip() for line in said.stderr.splitlines()}
    assert (said.returncode, "hermes_host.proxmox.planning" in imported) == (0, True)
    assert imported & {"proxmoxer", "requests", "urllib3"} == set()
