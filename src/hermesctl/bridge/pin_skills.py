"""Pin skills, as `hermes curator pin` does, so that the curator never archives them."""

from hermesctl.base.files import Data
from hermesctl.bridge import api


def answer(request: Data) -> Data:
    for name in request["names"]:
        api.set_pinned(name, pinned=True)
    return {}
