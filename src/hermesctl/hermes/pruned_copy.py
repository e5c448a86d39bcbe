"""The tar archive of what one `up --prune` has removed. It may hold secrets, so only root can read it."""

import os
import tempfile
import time
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path

from hermesctl.contract import layout
from hermesctl.hermes.agent import Agent


def make(hosted: Agent, in_the_home: Iterable[Path], roots: Iterable[Path]) -> Path:
    """Archive these paths, with the agent's config.yaml and .env. The home is read with the agent's rights."""
    import tarfile  # slow to import

    layout.PRUNED.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(".tar", time.strftime("%Y-%m-%d-%H%M%S-"), layout.PRUNED)
    try:
        with os.fdopen(descriptor, "wb") as stream:
            with tarfile.open(fileobj=stream, mode="w") as archive:
                for path in roots:
                    archive.add(path)
                with hosted.acting():
                    for path in filter(Path.exists, (hosted.config_file, hosted.home / ".env")):
                        archive.add(path.resolve(), str(path))
                    for path in filter(os.path.lexists, in_the_home):
                        archive.add(path)
            stream.flush()
            os.fsync(descriptor)
    except OSError:
        Path(name).unlink()
        raise
    return Path(name)


def put_back(hosted: Agent, copy: Path) -> None:
    """Extract whatever is missing, for a rollback. The undo log has config.yaml and .env."""
    import tarfile  # slow to import

    with tarfile.open(copy) as archive:
        archive.extraction_filter = lambda member, _: member  # we made it, and links are to stay as they were
        missing = [each for each in archive if not os.path.lexists(f"/{each.name}")]
        for is_the_agents in (True, False):
            members = [each for each in missing if Path("/", each.name).is_relative_to(hosted.home) == is_the_agents]
            with hosted.editing() if is_the_agents else nullcontext():
                archive.extractall("/", members)
