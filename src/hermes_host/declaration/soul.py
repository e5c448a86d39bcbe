"""The kind of value that hermes_soul is."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator

from hermes_host.declaration.types import Prose


def _as_editors_save_it(text: Any) -> Any:
    if not isinstance(text, str):
        return text
    text = re.sub("\r\n?", "\n", text.removeprefix("\ufeff")).strip()
    if not text:
        raise ValueError("is empty. Write the persona, or remove the setting.")
    if re.search("[\0\ud800-\udfff]", text):
        raise ValueError("is not UTF-8. Save its file as UTF-8.")
    if re.fullmatch(r"(?i)\S+\.(md|txt)", text):
        raise ValueError("""is the name of a file. Write it as "{{ lookup('file', 'SOUL.md') }}".""")
    return text + "\n"


Soul = Annotated[Prose, BeforeValidator(_as_editors_save_it)]
