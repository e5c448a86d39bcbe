---
- name: Create the agent's user
  ansible.builtin.user:
    name: hermes
    comment: Hermes agent
    home: /home/hermes
    shell: /bin/bash
    umask: "077"

- name: Install the base packages and hermesctl
  hermes_host.agent.converge:
    step: base
