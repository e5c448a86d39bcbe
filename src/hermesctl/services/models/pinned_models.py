"""What stays on its old model after a switch."""

import re
from collections.abc import Iterator

from hermesctl.base import tree, yamlfile
from hermesctl.base.files import Data
from hermesctl.contract import chain, providers, stored_jobs
from hermesctl.contract.chain import Route
from hermesctl.hermes.agent import Agent

_AUXILIARY_MODEL = re.compile(r"AUXILIARY_\w+_MODEL")


def left_behind(agent: Agent, config: Data, primary: Route, cron: Data) -> list[str]:
    """Name all that stays on its old model. `cron` is how this release chooses a job's: `bridge.models.cron_rules`."""
    return [*_jobs(agent, primary, cron), *_auxiliary_tasks(agent, config, primary)]


def was_made_under_another(job: Data, primary: Route) -> bool:
    model, provider = (None if job.get(key) else job.get(f"{key}_snapshot") for key in ("model", "provider"))
    is_own_endpoint = provider == "custom" and primary.provider not in providers.IN_EVERY_RELEASE
    is_comparable = not is_own_endpoint and primary.provider != "auto"
    return not primary.is_named(str(model or primary.model), provider if is_comparable else None)


def _pins(entry: Data, primary: Route) -> str:
    """Return what the entry says otherwise than the primary."""
    wanted = {"model": primary.model, "provider": primary.provider, "base_url": primary.endpoint.get("base_url", "")}
    written = {key: str(entry.get(key) or "").strip() for key in wanted}
    return " on ".join(
        "an address of its own" if key == "base_url" else value
        for key, value in written.items()
        if chain.plain_provider(value) not in ("", "auto", "main", chain.plain_provider(wanted[key]))
    )


def _auxiliary_tasks(agent: Agent, config: Data, primary: Route) -> Iterator[str]:
    routes = chain.auxiliary_routes(tree.merged(config, yamlfile.read(agent.managed_dir / "config.yaml")))
    entries = {tree.dotted(key): entry for key, entry in routes.items() if key != ("cron",)}
    entries |= {name: {"model": value} for name, value in agent.variables().items() if _AUXILIARY_MODEL.fullmatch(name)}
    for name, entry in entries.items():
        if pins := _pins(entry, primary):
            yield f"The side task {name} will not follow: it is pinned to {pins}."


def _jobs(agent: Agent, primary: Route, cron: Data) -> Iterator[str]:
    if pins := _pins(cron["for_all_jobs"], primary):
        yield (
            f"Cron jobs will not follow: cron.model or cron.model_provider keeps them on {pins}, "
            "unless a job has a model of its own."
        )
    for job in agent.cron_jobs():
        if job.get("no_agent") or job.get("state") == "completed":
            continue
        name = stored_jobs.name_of(job)
        if pins := _pins(job, primary):
            yield f"The cron job {name} will not follow: it is pinned to {pins}."
