"""The release itself: the config as it has loaded it, the names that it reads, and where it runs from."""

import sqlite3
import sys

from hermesctl.base.files import Data
from hermesctl.bridge import api, known_keys, models


def answer(request: Data) -> Data:
    config = api.load_config()
    return {
        "never_asks": bool(api.is_approval_bypass_active()),
        "config": config,
        "defaults": api.DEFAULT_CONFIG,
        "known_keys": known_keys.answer(request),
        "cron": models.cron_rules(config),
        "code": str(api.root() / "hermes_cli"),
        "executable": sys.executable,
        "sqlite": sqlite3.sqlite_version_info,
    }
