"""The files that are generated from the code. `python -m hermes_host.reference` writes them, and a test compares."""

import json

from hermes_host.declaration import lxc
from hermes_host.reference import collection, manual


def generated_files() -> dict[str, str]:
    """By their path in the repository."""
    return {
        "docs/settings.md": manual.settings(),
        "docs/audit-findings.md": manual.findings(),
        "tofu/modules/settings/rules.json": json.dumps(lxc.rules(), indent=2) + "\n",
        **collection.generated_files(),
    }
