"""Inside Hermes' interpreter: read one request, print one answer."""

import gc
import json
import logging
import os
import ssl
import sys
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from hermesctl.base.files import Data
from hermesctl.bridge import api

_ANSWERS: list[int] = []


def is_answering() -> bool:
    """Return whether this process is one of ours."""
    return bool(_ANSWERS)


def describe(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if any(kind.__name__ == "YAMLError" for kind in type(error).__mro__):  # its text quotes the file
        return "a YAML file cannot be read"
    return str(error) or type(error).__name__


def finish(reply: Data) -> NoReturn:
    with os.fdopen(_ANSWERS[0], "w") as answers:
        json.dump(reply, answers, default=str)
    os._exit(0)  # Hermes leaves threads running


def failure_of(error: BaseException) -> Data:
    if isinstance(missing := api.as_missing(error), api.Missing):
        return {"failure": str(missing), "is_incompatible": True, "is_missing": True}
    return {
        "failure": f"Hermes failed with {type(error).__name__}: {describe(error)}",
        # A method that was renamed, or that takes other arguments, shows as one of these.
        "is_incompatible": isinstance(error, ImportError | AttributeError | TypeError),
    }


def trust_the_hosts_cas() -> None:
    """Do as the gateway does at its start. Without the variable, httpx trusts only the public CAs that it brings."""
    if not Path(os.environ.get("SSL_CERT_FILE", "")).is_file():
        os.environ.pop("SSL_CERT_FILE", None)
        if of_the_host := ssl.get_default_verify_paths().cafile:
            os.environ["SSL_CERT_FILE"] = of_the_host


def main(name: str) -> NoReturn:
    request = json.load(sys.stdin)
    # Hermes and its children print freely. Only the answer may reach the caller.
    _ANSWERS.append(os.dup(1))
    os.dup2(2, 1)
    gc.disable()  # the process is short, and collecting slows Hermes' imports
    logging.disable(logging.CRITICAL)
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]  # its optional CLI takes 50 ms to import
    try:
        module = import_module(f"hermesctl.bridge.{name}")
        getattr(module, "before_hermes", lambda _: None)(request)
        api.load_hermes_dotenv()  # before Hermes' other imports
        trust_the_hosts_cas()
        reply = module.answer(request)
    except Exception as error:
        reply = failure_of(error)
    finish(reply)
