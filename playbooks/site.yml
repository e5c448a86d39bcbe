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
  vars:
    converge_is_queued: true  # the roles only queue their lists, and the last task applies them as one transaction
  # Each role has preflight run first. Under `roles`, each would also begin with a task that checks its argument specs.
  # Those are only for ansible-doc, and checking them would take a fifth of a run that changes nothing.
  tasks:
    - name: Role base
      ansible.builtin.import_role: {name: hermes_host.agent.base, rolespec_validate: false}
      tags: base
    - name: Role toolchain
      ansible.builtin.import_role: {name: hermes_host.agent.toolchain, rolespec_validate: false}
      tags: toolchain
    - name: Role hermes
      ansible.builtin.import_role: {name: hermes_host.agent.hermes, rolespec_validate: false}
      tags: hermes
    - name: Role mcp
      ansible.builtin.import_role: {name: hermes_host.agent.mcp, rolespec_validate: false}
      tags: mcp
    - name: Role access
      ansible.builtin.import_role: {name: hermes_host.agent.access, rolespec_validate: false}
      tags: access
    # access has backup run first. It is listed for a run that skips access.
    - name: Role backup
      ansible.builtin.import_role: {name: hermes_host.agent.backup, rolespec_validate: false}
      tags: backup
    - name: Role brain
      ansible.builtin.import_role: {name: hermes_host.agent.brain, rolespec_validate: false}
      tags: brain
    - name: Role config
      ansible.builtin.import_role: {name: hermes_host.agent.config, rolespec_validate: false}
      tags: config
    - name: Role cron
      ansible.builtin.import_role: {name: hermes_host.agent.cron, rolespec_validate: false}
      tags: cron
    - name: Role gateway
      ansible.builtin.import_role: {name: hermes_host.agent.gateway, rolespec_validate: false}
      tags: gateway
    - name: Role verify
      ansible.builtin.import_role: {name: hermes_host.agent.verify, rolespec_validate: false}
      tags: verify
    - name: Apply
      hermes_host.agent.apply:
      timeout: 0  # a task_timeout in ansible.cfg is meant for one step, and this is all of them
      no_log: false  # whatever ansible.cfg says, as `up` reads the result. It has no secret
      tags: always
