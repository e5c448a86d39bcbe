---
# For a run whose tags leave out the gateway's role, or that fails before it.
- name: Start the gateway again
  ansible.builtin.include_tasks: "{{ role_path }}/../gateway/tasks/main.yml"
  vars:
    gateway_may_upgrade: false  # noqa: var-naming
  when:
    - not ansible_check_mode
    - ansible_facts.converge.awaits_its_units
    - "'gateway' not in ansible_facts.converge.roles"
