---
dependencies:
  - {role: hermes_host.agent.preflight, tags: [preflight, always]}
  - {role: hermes_host.agent.backup, tags: backup}  # it may have the key that the forge knows
