"""Files for the agent's home."""

from typing import Annotated

from hermes_host.declaration.types import Line, Section, Text, matching, setting

HomePath = Annotated[
    str,
    matching(
        r"(?=.{1,500}$)(?!(.*/)?\.\.?(/|$))(?!~[^/]|~$|\$)[^/\x00-\x1f]+(/[^/\x00-\x1f]+)*",
        "must be the path of a file within the agent's home, such as .kube/config.",
    ),
]


class File(Section):
    """A [file in the agent's home](equipment.md#files-in-the-agents-home), from either `src` or `content`."""

    src: Line | None = setting(None, example="files/kubeconfig")
    """A file, relative to the inventory. It may be encrypted with ansible-vault."""
    content: Text | None = setting(None, example="${LAB_TOKEN}")
    """The text itself."""
    verbatim: bool = False
    """With `true`, each `${NAME}` stays as it is written."""
