"""`hermes-host login`: Hermes' own OAuth login, and then a real turn, as a login alone proves nothing."""

import subprocess
from dataclasses import replace

from hermesctl.base import yamlfile
from hermesctl.base.errors import BadInput, Failure
from hermesctl.contract import chain, providers
from hermesctl.hermes import agent
from hermesctl.services.models import probe


def main(provider: str, model: str | None) -> None:
    hosted = agent.hosted()
    if not providers.needs_login(provider):
        known = ", ".join(filter(providers.needs_login, providers.BUILT_IN))
        raise BadInput(f"{provider} has no login. A key goes into hermes_secrets. These have one: {known}.")
    with hosted.acting():
        config = yamlfile.read(hosted.config_file)
    slots = [
        slot for slot in probe.slots(config) if slot.route.provider == provider and model in (None, slot.route.model)
    ]
    if model and not slots:
        slots = probe.slots(chain.applied(config, [chain.Route(provider, model)]))
    if not slots:
        raise BadInput(f"No entry of the chain uses {provider}, so name a model to prove the login with: --model MODEL")

    # Without a terminal, Python would hold the code back until the login has timed out.
    environment, user = hosted.environment() | {"PYTHONUNBUFFERED": "1"}, hosted.user
    command = [str(hosted.launcher), *providers.login_command(provider).split()[1:]]
    with hosted.acting():
        status = subprocess.call(command, env=environment, cwd=user.pw_dir, user=user.pw_uid, group=user.pw_gid)
    if status:
        raise Failure(f"The login to {provider} has failed.")

    probes = probe.run(hosted, [replace(slot, is_full=True) for slot in slots])
    with hosted.editing():
        probe.remember(hosted, probes)
    for found in probes:
        print(f"Proved with a real turn: {found.slot.route}." if found.status == "ok" else f"{found}.")
    if any(found.status != "ok" for found in probes):
        raise Failure(f"Hermes has stored the login, but not every model of {provider} answers with it.")
