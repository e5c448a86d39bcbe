"""The value in effect of each setting that has a default, after Hermes' own migration if that is asked for."""

from hermesctl.base import tree
from hermesctl.base.files import Data
from hermesctl.bridge import api


def answer(request: Data) -> Data:
    if request["migrate"]:
        api.migrate_config(interactive=False, quiet=True)
    config, found = api.load_config(), []
    for key, default in tree.leaves(api.DEFAULT_CONFIG):
        value = tree.get(config, key, default)
        is_safe_to_show = value == default or isinstance(value, int | float | None)  # text may be a secret
        found.append({"key": key, "value": value} if is_safe_to_show else {"key": key})
    return {"settings": found}
