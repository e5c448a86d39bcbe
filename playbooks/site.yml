---
# A play that matches no host succeeds, and Ansible only warns about an inventory that it cannot parse.
- name: Check the inventory
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Require a host in hermes_hosts
      ansible.builtin.fail:
        msg: >-
          The inventory ({{ ansible_inventory_sources | join(', ') }}) has no host in the group hermes_hosts.
          `hermes-host validate` says why.
      when: not groups.hermes_hosts | default([])
      tags: always

- name: Set up Hermes agents
  hosts: hermes_hosts
  gather_facts: false
  remote_user: root  # unless the inventory names an ansible_user, who then needs sudo
  become: true
  force_handlers: true  # a failure must not leave the gateway stopped
  vars:
    ansible_pipelining: true  # fewer round trips, and no secret in a temporary file
    ansible_python_interpreter: /usr/bin/python3
  roles:
    - {role: hermes_host.agent.preflight, tags: [preflight, always]}
    - {role: hermes_host.agent.base, tags: base}
    - {role: hermes_host.agent.toolchain, tags: toolchain}
    - {role: hermes_host.agent.hermes, tags: hermes}
    - {role: hermes_host.agent.mcp, tags: mcp}
    - {role: hermes_host.agent.backup, tags: backup}
    - {role: hermes_host.agent.access, tags: access}
    - {role: hermes_host.agent.brain, tags: brain}
    - {role: hermes_host.agent.config, tags: config}
    - {role: hermes_host.agent.cron, tags: cron}
    - {role: hermes_host.agent.gateway, tags: gateway}
    - {role: hermes_host.agent.verify, tags: verify}
