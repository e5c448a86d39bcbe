"""Whether Hermes will use the files that a sync has just taken in."""

from pathlib import Path

from hermesctl.base import redact
from hermesctl.base.errors import Failure
from hermesctl.hermes import records
from hermesctl.hermes.agent import Agent
from hermesctl.services.rehearsal import Rehearsal


def remarks(agent: Agent, changed: list[Path]) -> list[str]:
    prompts = {path.resolve() for path in changed if path.suffix == ".md"}
    if not prompts or not (records.is_installed() if agent.is_hosted else agent.launcher.is_file()):
        return []
    try:
        troubles = Rehearsal(agent, {"prompt": {}}).part("prompt")["troubles"]
        lines = [f"{each['file']} {each['what']}." for each in troubles if Path(each["file"]).resolve() in prompts]
    except Failure as failure:
        lines = [f"whether Hermes will use the new files is not known. {failure}"]
    return [redact.printable(redact.text(f"Synced, but {line}", agent.secrets())) for line in lines]
