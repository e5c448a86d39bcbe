"""Have Hermes copy its own skills into the home now, and say whether SOUL.md is only its default."""

import os
from pathlib import Path

from hermesctl.base.files import Data
from hermesctl.bridge import api


def answer(request: Data) -> Data:
    api.sync_skills(quiet=True)
    path = Path(os.environ["HERMES_HOME"], "SOUL.md")
    soul = path.read_text(errors="replace") if path.is_file() else ""
    is_default = soul.strip() == api.DEFAULT_SOUL_MD.strip()
    return {"has_default_soul": is_default or api.is_legacy_template_soul(soul)}
