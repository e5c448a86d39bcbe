---
dependencies:
  - {role: hermes_host.agent.preflight, tags: [preflight, always]}
