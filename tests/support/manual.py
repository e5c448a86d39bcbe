"""The pages of the manual, and the blocks of code in them."""

import re
import textwrap

from support import tools

PAGES = {path.name: path for path in (tools.ROOT / "README.md", *sorted(tools.ROOT.glob("docs/*.md")))}


def blocks(page, *languages):
    found = re.findall(r"(?ms)^( *)```(\w*)\n(.*?)^\1```", PAGES[page].read_text())
    return [textwrap.dedent(text) for _, language, text in found if language in languages]
