"""What the broker holds in the agent's place."""

from collections.abc import Mapping

from hermesctl.contract import broker, desired, tasks
from hermesctl.hermes import applied, root_secrets


def declared() -> desired.Broker | None:
    task = applied.read(tasks.Broker.module)
    return task.declared if isinstance(task, tasks.Broker) else None


def real_keys(secrets: Mapping[str, str] | None = None) -> dict[str, str]:
    """Return the real keys by their variables: of these secrets, or else the host's, which only root gets."""
    held = root_secrets.of(root_secrets.BROKER) if secrets is None else secrets
    return {name.removeprefix(broker.SECRET): key for name, key in held.items() if name.startswith(broker.SECRET)}
