"""Lock the packages of the features of the release from PyPI: `python -m support.feature_lock`, in scripts/lock.

They are resolved all together with the release, so that any choice of them fits. Where that needs another version of
a package than the release's own lock has, this lock has that version too.
"""

import json
import re
import tempfile
from importlib.metadata import Distribution
from pathlib import Path

from hermes_host.declaration import pins
from hermesctl.contract import features
from hermesctl.services.releases.venv import EXTRAS as ALWAYS
from support import releases, tools

EXTRAS = {*(each.extra for each in features.FEATURES.values()), *features.OF_PLATFORMS.values()} - set(ALWAYS)
# What the features need is taken as it was then. faster-whisper, for one, fails with a later av.
_DAY_AFTER_THE_RELEASE = "2026-07-21"
# The release has the code for these, and no extra.
_WITHOUT_AN_EXTRA = {
    "ddgs": ["ddgs"],
    "google-chat": ["google-cloud-pubsub", "google-api-python-client", "google-auth-oauthlib", "google-auth-httplib2"],
}


def _wanted():
    [found] = releases.venv(pins.PYPI_RELEASE).glob("lib/*/site-packages/hermes_agent-*.dist-info")
    wanted = dict(_WITHOUT_AN_EXTRA)
    for line in Distribution.at(found).requires:
        if (parts := re.fullmatch(r'(.+); extra == "(.+)"', line)) and parts[2] in EXTRAS:
            # Matrix's encryption needs python-olm, which has no wheel for Debian's Python.
            wanted.setdefault(parts[2], []).append(parts[1].replace("[encryption]", ""))
    return wanted


def _resolved(requirements, *options):
    command = ("uv", "pip", "compile", "-q", "--universal", "--python-version=3.11", "--no-header", "--no-annotate")
    return pins.entries(tools.run(*command, *options, "-", stdin="\n".join(requirements)))


if __name__ == "__main__":
    lock, wanted, base = pins.HERE / pins.FEATURE_LOCK, _wanted(), pins.text(pins.PYPI_LOCK)
    hermes = f"hermes-agent[{','.join(ALWAYS)}]=={pins.PYPI_RELEASE}"

    def beyond_the_base(entries):
        return [(name, lines) for name, lines in entries if f"\n{lines.split()[0]} " not in f"\n{base}"]

    with tempfile.TemporaryDirectory() as scratch:
        whole = Path(scratch, "whole.txt")
        every, own = [line for lines in wanted.values() for line in lines], dict(pins.entries(base))
        of_its_day = _resolved([hermes, *every], f"--exclude-newer={_DAY_AFTER_THE_RELEASE}")
        # uv keeps the pins that it finds there.
        whole.write_text(base + "".join(lines for name, lines in of_its_day if name not in own))
        _resolved([hermes, *every], "--generate-hashes", f"--output-file={whole}")
        together = pins.entries(whole.read_text())
        changed = dict(beyond_the_base(together))
        lock.write_text("".join(lines for name, lines in together if name in changed))
        needed = {extra: _resolved([hermes, *lines], f"--constraint={whole}") for extra, lines in wanted.items()}
    listed = {extra: " ".join(sorted(dict(each).keys() & changed)) for extra, each in needed.items()}
    lock.with_suffix(".json").write_text(json.dumps(listed, indent=0, sort_keys=True) + "\n")
