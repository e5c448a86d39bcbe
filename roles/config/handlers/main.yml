---
# For a run whose tags leave out the gateway's role, or that fails before it.
- name: Start the gateway again
  hermes_host.agent.converge:
    step: resume
  when: not ansible_check_mode
