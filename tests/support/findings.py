"""Which findings the tests expect. `python -m support.findings` fails for one that no test does.

A finding counts once a test has passed that was given it, and that names it in its body or its parameters.
A name before `not in` does not count. Test runs add these to the file that FINDINGS_SEEN names.
"""

import ast
import inspect
import json
import os
import re
import sys
import textwrap
from pathlib import Path

from hermesctl.contract.findings import CATALOGUE

_given = set()  # to the test that is running


def note(ids):
    """Record that the audit or the monitor has given these."""
    _given.update(ids)


def told(text):
    """Record the findings that an alert names, and return the alert."""
    note(_named_in(text))
    return text


def notable(report):
    """Record all findings of an audit's JSON, and return those that are more than information."""
    found = json.loads(report)["findings"]
    note(each["id"] for each in found)
    return [f"{each['id']}: {each['message']}" for each in found if each["severity"] != "info"]


def expect(found, *wanted):
    """Assert that each pattern matches the start of a finding."""
    missing = [text for text in wanted if not any(re.match(text, each) for each in found)]
    assert not missing, "\n".join(["Missing:", *missing, "Found:", *found[:60]])


def count(test, parameters, *, has_passed):
    """Add the findings that this test has proved to the file, and start afresh for the next test."""
    if _given and has_passed and (path := os.environ.get("FINDINGS_SEEN")):
        texts = [repr(parameters), *_wanted_by(ast.parse(textwrap.dedent(inspect.getsource(test))))]
        with Path(path).open("a") as seen:
            seen.write("".join(f"{name}\n" for name in _given & _named_in(" ".join(texts))))
    _given.clear()


def _wanted_by(node):
    """Yield the strings in this code, but for those that it wants to be absent."""
    if isinstance(node, ast.Constant):
        yield str(node.value)
    elif not (isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.NotIn)):
        for child in ast.iter_child_nodes(node):
            yield from _wanted_by(child)


def _named_in(text):
    return CATALOGUE.keys() & set(re.findall(r"[\w-]+(?:\.[\w-]+)*", text))


if __name__ == "__main__":
    if unseen := sorted(CATALOGUE.keys() - set(Path(os.environ["FINDINGS_SEEN"]).read_text().split())):
        sys.exit(f"No test expects: {', '.join(unseen)}")
    print(f"Each of the {len(CATALOGUE)} findings is expected by a test.")
