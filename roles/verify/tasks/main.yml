---
- name: Finish what earlier roles left
  ansible.builtin.meta: flush_handlers
  tags: always

- name: Read back what is in effect
  hermes_host.agent.audit:

- name: Sum up
  ansible.builtin.debug:
    msg: "{{ ansible_facts.converge.notes }}"
  when: ansible_facts.converge.notes | default([]) | length > 0
  tags: always
