---
- name: Install the toolchain
  hermes_host.agent.converge:
    step: toolchain
