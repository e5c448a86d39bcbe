---
- name: Destroy the container
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Destroy it
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, support.scenario, destroy, "{{ lookup('env', 'MOLECULE_SCENARIO_NAME') }}"]
        chdir: "{{ playbook_dir }}/../../tests"
      changed_when: true
