"""The files that are generated from the code. `python -m hermes_host.reference` writes them, and a test compares."""

import json

from hermes_host.declaration import lxc
from hermes_host.inventory import tofu_yaml
from hermes_host.reference import collection, commands, findings, settings


def generated_files() -> dict[str, str]:
    """By their path in the repository."""
    return {
        "docs/commands.md": commands.page(),
        "docs/settings.md": settings.page(),
        "docs/audit-findings.md": findings.page(),
        "tofu/modules/settings/rules.json": json.dumps(lxc.rules(), indent=2) + "\n",
        "tofu/modules/inventory/swaps.json": json.dumps(list(tofu_yaml.SWAPS.values()), indent=2) + "\n",
        **collection.generated_files(),
    }
