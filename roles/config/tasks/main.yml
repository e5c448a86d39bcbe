---
- name: Write policy, secrets and settings
  hermes_host.agent.converge:
    step: config
  notify: Start the gateway again
