"""Where Hermes has the skills that come with it."""

from hermesctl.base.files import Data
from hermesctl.bridge.serve import internal


def answer(request: Data) -> Data:
    return {"skills": str(internal("_get_bundled_dir", "tools.skills_sync")())}
