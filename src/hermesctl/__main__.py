"""One program under several names. Each imports only what it needs, to start fast."""

import gc
import logging
import sys
from importlib import import_module
from pathlib import Path

from hermesctl.base import log
from hermesctl.base.errors import Failure, in_words
from hermesctl.contract import layout

_MODULES = {"hermes": "wrapper", "switch-model": "switch_model", "opencode": "opencode"}
_ONLY_READ = ("status", "usage", "actions", "audit", "run-status", "run-logs", "run-dashboard-line")
_UNLOGGED = (*_ONLY_READ, "run-broker")  # its user cannot read the secrets that a log has to mask
# A person starts these, and systemd does not log that.
_ANNOUNCED = (
    *("stop", "start", "approve", "backup", "restore"),
    *("run-restore", "run-move-in", "run-retire", "run-rollback", "run-restart", "run-login", "run-rotate-key"),
)
_MISSING_LIBRARY = "Python's module {} is missing on this host, and hermesctl needs it.\nTo install it: hermes-host up"

_log = logging.getLogger("hermesctl.main")


def main(name: str | None = None) -> None:
    gc.set_threshold(100_000)  # imports and records make many objects, and next to no garbage
    module = _MODULES.get(name or Path(sys.argv[0]).name, "cli")
    command = "".join(sys.argv[1:2]) if module == "cli" else module.replace("_", "-")  # an argument may be a secret
    if module in ("cli", "switch_model") and command not in _UNLOGGED and layout.STATE.is_dir():
        log.to_journal(_secrets, logging.WARNING if command == "run-monitor" else logging.INFO)  # it runs each minute
    if command in _ANNOUNCED:
        _log.info("%s has started.", command)
    try:
        sys.exit(import_module(f"hermesctl.commands.{module}").main(sys.argv[1:]))
    except (Failure, OSError, ModuleNotFoundError) as error:
        from hermesctl.hermes import host_name

        reason = _MISSING_LIBRARY.format(error.name) if isinstance(error, ModuleNotFoundError) else in_words(error)
        _log.error("%s has failed: %s", command, reason := host_name.filled_in(reason))
        print(reason, file=sys.stderr)
        sys.exit(getattr(error, "exit_code", 1))
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception:
        _log.exception("%s has crashed.", command)
        raise


def _secrets() -> set[str]:
    from hermesctl.hermes import agent

    return agent.hosted().secrets()


if __name__ == "__main__":
    main()
