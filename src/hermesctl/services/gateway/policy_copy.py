"""The copy of the policy in the agent's own config.yaml, which holds while the managed file is broken.

Whenever Hermes saves its config, it drops every key that the managed file has too.
"""

from hermesctl.base import files, tree, yamledit, yamlfile
from hermesctl.base.files import Data
from hermesctl.hermes.agent import Agent


def completed(config: Data, policy: Data) -> Data:
    """Add the policy's settings that are missing. One that has another value is left for the audit to find."""
    present = [key for key, _ in tree.leaves(policy) if tree.get(config, key) is not tree.MISSING]
    return tree.merged(config, tree.merged(policy, {}, present))


def restore(hosted: Agent) -> None:
    def mended(text: str) -> str:
        config = completed(yamlfile.parse(text, path), hosted.declared.policy())
        return yamledit.without_tabs(yamledit.rewrite(text, config, path), path)

    path = hosted.config_file
    with hosted.acting():
        text = yamlfile.read_text(path)
    if text.strip() and mended(text) != text:
        with hosted.editing():
            files.write(path, mended(yamlfile.read_text(path)))
