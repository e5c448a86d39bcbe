"""Only the documentation: the action plugin of this name does the work."""

DOCUMENTATION = """
module: compile_grant
short_description: Check a node's pve_grant
description: Internal to the role pve_grant.
author: hermes-host
"""
