"""Where Hermes has the skills that come with it."""

from hermesctl.base.files import Data
from hermesctl.bridge import api


def answer(request: Data) -> Data:
    return {"skills": str(api._get_bundled_dir())}
