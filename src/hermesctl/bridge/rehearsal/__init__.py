"""The rehearsal: run the code that Hermes will run, with no paid call and no side effect, and say what came of it.

Each part is a module with `answer(request)`. They run in the request's order, and only report.
`hermesctl.audit` judges. A module that runs a second time is asked for as `NAME@declared`.
"""

import os
import sys
import sysconfig
import threading
import traceback
from contextlib import ExitStack
from importlib import import_module

from hermesctl.base.files import Data
from hermesctl.bridge import serve
from hermesctl.bridge.rehearsal import capture, sandbox

SECONDS_FOR_A_PART = 25
# These do what a gateway does at its start. The others try things out, and report what Hermes would warn of.
_OF_THE_START = ("gate", "tools", "dependencies", "turn")

_answers: Data = {}
_watchdogs: list[threading.Timer] = []
_listening = ExitStack()


def before_hermes(request: Data) -> None:
    sandbox.set_up()
    _start_the_watchdog("its variables", request)
    _listening.enter_context(capture.listening())


def answer(request: Data) -> Data:
    sandbox.go_offline()  # only now, as the variables may come from a secret manager
    for part in request:
        _listening.close()
        if part in _OF_THE_START:
            _listening.enter_context(capture.listening())
        module = part.partition("@")[0]
        _start_the_watchdog(f"the part `{part}`", request)
        try:
            _answers[part] = import_module(f"{__name__}.{module}").answer(request[part])
        except (Exception, SystemExit) as error:
            _answers[part] = serve.failure_of(error)
    _watchdogs.pop().cancel()
    return {"parts": _answers, "inputs": sandbox.tear_down()}


def _start_the_watchdog(what: str, request: Data) -> None:
    def give_up() -> None:
        frames = traceback.extract_stack(sys._current_frames()[threading.main_thread().ident or 0])
        library = sysconfig.get_path("stdlib") + os.sep
        own = [each for each in frames if "-packages" in each.filename or not each.filename.startswith((library, "<"))]
        where = f"{own[-1].filename}, line {own[-1].lineno}"
        sandbox.tear_down()
        hung = f"Hermes hung for {SECONDS_FOR_A_PART} s in the rehearsal of {what}, at {where}."
        serve.finish({"parts": {name: {"failure": hung} for name in request} | _answers})

    if _watchdogs:
        _watchdogs.pop().cancel()
    _watchdogs.append(threading.Timer(SECONDS_FOR_A_PART, give_up))
    _watchdogs[0].start()
