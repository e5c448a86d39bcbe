"""Hermes' own doctors, which start no program here.

`hermes hooks doctor` is left out: it runs the owner's hooks, and the facet `hooks` finds what else it would.
"""

import os
import subprocess
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from unittest.mock import patch

from hermesctl.base.files import Data
from hermesctl.bridge import api, serve
from hermesctl.bridge.rehearsal import capture, sandbox

_NO_OPTIONS = Namespace(fix=False, ack=None)


def answer(request: Data) -> Data:
    """Run all of them, which takes too long for each audit."""
    heading = ""
    for title, check in api.DOCTOR_CHECKS or ():  # one by one, as an error in one would end the doctor
        heading = title or heading
        _run(f"hermes doctor, {heading}", partial(check, _NO_OPTIONS.fix))
    if not api.DOCTOR_CHECKS:
        _run("hermes doctor", partial(api.run_doctor, _NO_OPTIONS))
    _run("hermes config check", partial(api.config_command, Namespace(config_command="check")))
    for job in request["jobs"] if api._cron_doctor_issues_for_job else ():
        for issue in api._cron_doctor_issues_for_job(job):
            capture.note("hermes cron doctor", f"{job.get('name')}: {issue}")
    return {"warnings": capture.caught}


def run_the_quick_ones() -> None:
    """Run the checks that take a millisecond or two, and read no state. Up to 0.19.0 `hermes doctor` is one piece."""
    for check in filter(None, (api._check_mcp_security, api._check_config_drift, api._check_xai_retirement)):
        _run("hermes doctor", partial(check, _NO_OPTIONS.fix))


def _run(command: str, doctor: Callable[[], object]) -> None:
    # A doctor copes with a program that fails, and not always with one that cannot be started.
    def fail(words: list[str], *_: object, **options: object) -> subprocess.CompletedProcess[str | bytes]:
        text = options.get("text") or options.get("encoding")
        said = sandbox.REFUSAL if text else sandbox.REFUSAL.encode()
        return subprocess.CompletedProcess(words, 127, said[:0], said)

    with sandbox.without_programs(), patch("subprocess.run", fail), patch.dict(os.environ):
        try:
            with capture.listening(command), suppress(SystemExit):
                doctor()
        except Exception as error:
            capture.note(command, f"It stopped with {type(error).__name__}: {serve.describe(error)}")
