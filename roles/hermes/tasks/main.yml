---
- name: Install Hermes
  hermes_host.agent.converge:
    step: hermes
