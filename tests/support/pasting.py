"""What an owner does with the output of `export`."""

import re
import textwrap


def paste(path, printed, indent=6):
    """Put each setting in place of the one of its name, or at the end, where the file has its last host."""
    text, margin = path.read_text(), " " * indent
    for block, name in re.findall(r"(?m)^((hermes_\w+):.*\n(?:[ -].*\n|\n(?=\n* ))*)", printed):
        new = textwrap.indent(block, margin)
        old = re.search(rf"(?m)^{margin}{name}:.*\n(?:{margin}[ -].*\n|\n)*", text)
        text = text[: old.start()] + new + text[old.end() :] if old else text + new
    path.write_text(text)
