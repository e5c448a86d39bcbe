"""One program under several names. Each imports only what it needs, to start fast."""

import sys
from importlib import import_module
from pathlib import Path

from hermesctl.base.errors import Failure, missing_library

_MODULES = {"hermes": "wrapper", "switch-model": "switch_model", "opencode": "opencode"}


def main(name: str | None = None) -> None:
    module = _MODULES.get(name or Path(sys.argv[0]).name, "cli")
    try:
        sys.exit(import_module(f"hermesctl.commands.{module}").main(sys.argv[1:]))
    except Failure as failure:
        from hermesctl.hermes import host_name

        print(host_name.filled_in(str(failure)), file=sys.stderr)
        sys.exit(failure.exit_code)
    except OSError as error:
        sys.exit(f"{error.filename or 'Error'}: {error.strerror}")
    except ModuleNotFoundError as error:
        sys.exit(missing_library(error))
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
