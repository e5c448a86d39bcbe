"""The release itself: the config as it has loaded it, the names that it reads, and where it runs from."""

import sqlite3
import sys
from pathlib import Path

from hermesctl.base.files import Data
from hermesctl.bridge import known_keys, models
from hermesctl.bridge.serve import internal


def answer(request: Data) -> Data:
    config = internal("load_config", "hermes_cli.config")()
    return {
        "never_asks": bool(internal("is_approval_bypass_active", "tools.approval")()),
        "config": config,
        "defaults": internal("DEFAULT_CONFIG", "hermes_cli.config"),
        "known_keys": known_keys.answer(request),
        "cron": models.cron_rules(config),
        "has_timezone": bool(config.get("timezone") and internal("get_timezone", "hermes_time")()),
        "code": str(Path(internal("__file__", "hermes_cli")).parent),
        "executable": sys.executable,
        "sqlite": sqlite3.sqlite_version_info,
    }
