"""The value in effect of each setting that has a default, after Hermes' own migration if that is asked for."""

from hermesctl.base import tree
from hermesctl.base.files import Data
from hermesctl.bridge.serve import internal


def answer(request: Data) -> Data:
    if request["migrate"]:
        internal("migrate_config", "hermes_cli.config")(interactive=False, quiet=True)
    config, found = internal("load_config", "hermes_cli.config")(), []
    for key, default in tree.leaves(internal("DEFAULT_CONFIG", "hermes_cli.config")):
        value = tree.get(config, key, default)
        is_safe_to_show = value == default or isinstance(value, int | float | None)  # text may be a secret
        found.append({"key": key, "value": value} if is_safe_to_show else {"key": key})
    return {"settings": found}
