"""What the unit runs: check both config files, rehearse who gets in and what they get, then become the gateway.

Hermes would start on a broken file, without the policy in it. In ExecStartPre this check would loop.
"""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from hermesctl.base import envfile, files, log, process, tree, yamledit, yamlfile
from hermesctl.base.errors import Failure
from hermesctl.contract import guest_exposure, layout
from hermesctl.hermes import agent, host_name, records, stopped
from hermesctl.hermes.agent import Agent
from hermesctl.services.gateway import loaded_digest, policy_copy, start_inhibit

EX_CONFIG = 78  # the unit does not restart after this status
REFUSAL = "The gateway stays down: "


class Unrehearsed(Failure):
    """Nothing is known to be wrong, and the machine may only have been busy. So systemd tries again."""


def main(require_a_closed_gate: Callable[[Agent], None]) -> NoReturn:
    hosted = agent.hosted()
    process.become(hosted.user)
    try:
        if stopped.since():
            raise Failure(f"{stopped.in_words()}\n{stopped.TO_START}")
        check_config(hosted)
        if start_inhibit.reasons():
            raise Failure(start_inhibit.why())
        policy_copy.restore(hosted)
        loaded_digest.record(hosted)
        require_a_closed_gate(hosted)
    except (Failure, OSError) as failure:
        # One entry in the journal, which `why_down` turns back into lines.
        print(REFUSAL + host_name.filled_in(str(failure)).replace("\n", "\t"), file=sys.stderr)
        sys.exit(1 if isinstance(failure, Unrehearsed) else EX_CONFIG)
    _forget_the_last_runs_platforms(hosted)
    launcher = records.installed_release().launcher
    # With the variable unset, the gateway would take it from the top of the agent's config.
    policy = {"HERMES_MANAGED_DIR": str(hosted.managed_dir)}
    os.execve(launcher, [launcher, "gateway", "run"], dict(os.environ) | hosted.environment() | policy)


def _forget_the_last_runs_platforms(hosted: Agent) -> None:
    """Clear the platforms' states, or one that is gone or cannot start would stay "fatal" or "connected" in them."""
    with log.ignoring(Failure, OSError):  # a full disk
        if (state := hosted.gateway_state()).get("platforms"):
            files.write_json(hosted.home / "gateway_state.json", state | {"platforms": {}})


def check_config(hosted: Agent) -> None:
    managed_file = hosted.managed_dir / "config.yaml"
    for path in (managed_file, hosted.config_file):
        if not yamlfile.read(path):
            raise Failure(f"{path}: is missing or empty.\nTo restore it, run: hermes-host up")
    if not hosted.declared.config():  # nothing would be compared with the policy
        raise Failure("The host's record of its settings is missing or damaged.\nTo restore it, run: hermes-host up")
    policy = yamlfile.read(managed_file)
    for key, value in tree.leaves(hosted.declared.policy()):
        if not yamledit.same(tree.get(policy, key), value):
            raise Failure(f"{managed_file}: {tree.dotted(key)} is not as declared.\nTo restore it, run: hermes-host up")
    own = envfile.read(hosted.home / ".env")
    for name, place in zip(guest_exposure.ABOVE_THE_POLICY, (hosted.home, hosted.managed_dir), strict=True):
        if name in own and Path(own[name]) != place:
            raise Failure(f"{hosted.home / '.env'}: {name} would lead Hermes away from {place}.\nRemove it.")
    if (profile := hosted.home / "active_profile").exists():
        raise Failure(f"{profile} points Hermes at a second home.\nDelete it, and start {layout.UNIT}.")
