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
  # Each role has preflight run first. Under `roles`, each would also begin with a task that checks its argument specs.
  # Those are only for ansible-doc, and checking them took a tenth of a run that changes nothing.
  pre_tasks:
    - name: The user and the base packages
      ansible.builtin.import_role: {name: hermes_host.agent.base, rolespec_validate: false}
      tags: base
    - name: The tools
      ansible.builtin.import_role: {name: hermes_host.agent.toolchain, rolespec_validate: false}
      tags: toolchain
    - name: Hermes
      ansible.builtin.import_role: {name: hermes_host.agent.hermes, rolespec_validate: false}
      tags: hermes
    - name: The MCP presets
      ansible.builtin.import_role: {name: hermes_host.agent.mcp, rolespec_validate: false}
      tags: mcp
  # access has backup run first, and Ansible would run an import of backup a second time. It is listed for a run
  # that skips access.
  roles:
    - {role: hermes_host.agent.access, tags: access}
    - {role: hermes_host.agent.backup, tags: backup}
  tasks:
    - name: The brain
      ansible.builtin.import_role: {name: hermes_host.agent.brain, rolespec_validate: false}
      tags: brain
    - name: Policy, secrets and settings
      ansible.builtin.import_role: {name: hermes_host.agent.config, rolespec_validate: false}
      tags: config
    - name: The cron jobs
      ansible.builtin.import_role: {name: hermes_host.agent.cron, rolespec_validate: false}
      tags: cron
    - name: The gateway
      ansible.builtin.import_role: {name: hermes_host.agent.gateway, rolespec_validate: false}
      tags: gateway
    - name: The audit
      ansible.builtin.import_role: {name: hermes_host.agent.verify, rolespec_validate: false}
      tags: verify
