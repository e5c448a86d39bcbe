"""Have Hermes copy its own skills into the home now, and say whether SOUL.md is only its default."""

import os
from pathlib import Path

from hermesctl.base.files import Data
from hermesctl.bridge.serve import internal


def answer(request: Data) -> Data:
    internal("sync_skills", "tools.skills_sync")(quiet=True)
    path = Path(os.environ["HERMES_HOME"], "SOUL.md")
    soul = path.read_text(errors="replace") if path.is_file() else ""
    is_default = soul.strip() == internal("DEFAULT_SOUL_MD", "hermes_cli.default_soul").strip()
    return {"has_default_soul": is_default or internal("is_legacy_template_soul", "hermes_cli.default_soul")(soul)}
