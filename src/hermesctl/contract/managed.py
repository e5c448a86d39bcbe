"""The text of the two files in Hermes' managed scope, which are wholly ours."""

from hermesctl.base import envfile, yamlfile
from hermesctl.base.files import Data

_HEADER = "# Written by hermes-host. Change the inventory instead: the next run replaces this file.\n"


def config_text(policy: Data) -> str:
    return _HEADER + yamlfile.dump(policy)


def env_text(values: dict[str, str]) -> str:
    return _HEADER + envfile.render(dict(sorted(values.items())))
