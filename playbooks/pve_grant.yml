---
- name: Check the inventory
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Require a host in pve_nodes
      ansible.builtin.fail:
        msg: The inventory has no host in the group pve_nodes.
      when: not groups.pve_nodes | default([])

- name: Let the agent into the Proxmox nodes
  hosts: pve_nodes
  gather_facts: false
  remote_user: root
  become: true
  vars:
    ansible_python_interpreter: /usr/bin/python3
  roles:
    - hermes_host.agent.pve_grant
