"""What the unit runs: check both config files, then become the gateway.

Hermes would start on a broken file, without the policy in it. In ExecStartPre this check would loop.
"""

import os
import sys
from typing import NoReturn

from hermesctl.base import process, tree, yamledit, yamlfile
from hermesctl.base.errors import Failure
from hermesctl.contract import layout
from hermesctl.hermes import agent, records
from hermesctl.hermes.agent import Agent
from hermesctl.services.gateway import hold, mirror, stamp

EX_CONFIG = 78  # the unit does not restart after this status
REFUSAL = "The gateway stays down: "
HELD = "a converge is changing it, or was cut short. If none is running, run: hermes-host up"


def main() -> NoReturn:
    hosted = agent.hosted()
    process.become(hosted.user)
    try:
        check_config(hosted)
        if hold.reasons():
            raise Failure(HELD)
        mirror.restore(hosted)
        stamp.record(hosted)
    except (Failure, OSError) as failure:
        print(REFUSAL + str(failure).replace("\n", " "), file=sys.stderr)
        sys.exit(EX_CONFIG)
    launcher = records.release()["launcher"]
    os.execve(launcher, [launcher, "gateway", "run"], dict(os.environ) | hosted.environment())


def check_config(hosted: Agent) -> None:
    managed_file = hosted.managed_dir / "config.yaml"
    for path in (managed_file, hosted.config_file):
        if not yamlfile.read(path):
            raise Failure(f"{path}: is missing or empty. Run the playbook to restore it.")
    policy = yamlfile.read(managed_file)
    for key, value in tree.leaves(hosted.declared.policy()):
        if not yamledit.same(tree.get(policy, key), value):
            raise Failure(f"{managed_file}: {tree.dotted(key)} is not as declared. Run the playbook to restore it.")
    if (profile := hosted.home / "active_profile").exists():
        raise Failure(f"{profile} points Hermes at a second home. Delete it, and start {layout.UNIT}.")
