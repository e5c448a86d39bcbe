"""The action plugin converge does the work."""

DOCUMENTATION = """
module: apply
short_description: Apply the queued resources as one transaction
description:
  - Private. It sends the lists of all roles that have run to the host, where one process applies them or rolls back.
author: hermes-host
"""
