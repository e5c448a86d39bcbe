"""The action plugin converge does the work."""

DOCUMENTATION = """
module: resources
short_description: List the resources of a role
description:
  - Private. In site.yml the list is only queued, for the module apply. In any other play it is applied at once.
author: hermes-host
options:
  list:
    description: Each entry has a C(name), and one kind of resource with its arguments, as in hermesctl.contract.tasks.
    type: list
    required: true
  audit:
    description: Whether the converge ends with the audit, and is rolled back if it has made the audit fail.
    type: bool
    default: false
"""
