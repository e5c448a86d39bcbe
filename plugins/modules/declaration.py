"""Only the documentation: the action plugin of this name does the work."""

DOCUMENTATION = """
module: declaration
short_description: Check a host's settings, and compile them into the desired state
description:
  - It reads the variables lxc and hermes_*, and contacts no host.
  - The role preflight registers its result as the variable desired, which holds no secret.
author: hermes-host
"""
