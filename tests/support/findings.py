"""Which findings the tests have made the audit give. `python -m support.findings` fails for one that none has.

Test runs add to the file that FINDINGS_SEEN names, which scripts/test sets.
"""

import json
import os
import re
import sys
from pathlib import Path

from hermesctl.contract.findings import CATALOGUE


def note(ids):
    if path := os.environ.get("FINDINGS_SEEN"):
        with Path(path).open("a") as seen:
            seen.write("".join(f"{name}\n" for name in ids))


def notable(report):
    """Note all findings of an audit's JSON. Gives those that are more than information."""
    found = json.loads(report)["findings"]
    note(each["id"] for each in found)
    return [f"{each['id']}: {each['message']}" for each in found if each["severity"] != "info"]


def expect(found, *wanted):
    """Each pattern must match the start of a finding."""
    missing = [text for text in wanted if not any(re.match(text, each) for each in found)]
    assert not missing, "\n".join(["Missing:", *missing, "Found:", *found[:60]])


if __name__ == "__main__":
    if unseen := sorted(CATALOGUE.keys() - set(Path(os.environ["FINDINGS_SEEN"]).read_text().split())):
        sys.exit(f"No test has made the audit give: {', '.join(unseen)}")
    print(f"The tests have made the audit give all {len(CATALOGUE)} findings.")
