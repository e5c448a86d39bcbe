---
- name: Finish what earlier roles left
  ansible.builtin.meta: flush_handlers

- name: Read back what is in effect
  hermes_host.agent.converge:
    step: verify

- name: Sum up
  ansible.builtin.debug:
    msg: "{{ ansible_facts.converge.notes }}"
  when: ansible_facts.converge.notes | length > 0
