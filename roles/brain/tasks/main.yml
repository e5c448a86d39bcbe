---
- name: Clone and link the brain, and the other repositories
  hermes_host.agent.converge:
    step: brain
