"""For each route to a model, the fingerprints of the keys that Hermes would send, and the address."""

from hermesctl.base.files import Data
from hermesctl.bridge.rehearsal import routes


def answer(request: Data) -> Data:
    """The part `routes` has resolved them all on the real home."""
    if request.get("anew"):
        routes.resolve_all()
    return dict(routes.calls)
