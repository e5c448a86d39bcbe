"""The pages of the manual, and the blocks of code in them."""

import re
import textwrap

from support import tools

_PATHS = (tools.ROOT / "README.md", tools.ROOT / "CONTRIBUTING.md", *sorted(tools.ROOT.glob("docs/*.md")))
PAGES = {path.name: path for path in _PATHS}


def blocks(page, *languages):
    found = re.findall(r"(?ms)^( *)```(\w*)\n(.*?)^\1```", PAGES[page].read_text())
    return [textwrap.dedent(text) for _, language, text in found if language in languages]
