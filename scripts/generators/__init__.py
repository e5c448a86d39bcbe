"""The files that are generated from the code. `scripts/reference` writes them, and a test compares."""

import json

from generators import collection, commands, findings, settings
from hermes_host.declaration import lxc
from hermes_host.inventory import tofu_yaml


def generated_files() -> dict[str, str]:
    """Return the text of each file, by its path in the repository."""
    return {
        "docs/commands.md": commands.page(),
        "docs/settings.md": settings.page(),
        "docs/audit-findings.md": findings.page(),
        "tofu/modules/settings/rules.json": json.dumps(lxc.rules(), indent=2) + "\n",
        "tofu/modules/inventory/swaps.json": json.dumps(list(tofu_yaml.SWAPS.values()), indent=2) + "\n",
        **collection.generated_files(),
    }
