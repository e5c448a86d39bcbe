---
- name: Set up SSH, git and fj
  hermes_host.agent.converge:
    step: access
