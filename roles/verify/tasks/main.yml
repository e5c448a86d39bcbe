---
- name: Read back what is in effect
  hermes_host.agent.converge:
    step: verify
  register: verify_result

- name: Sum up
  ansible.builtin.debug:
    msg: "{{ verify_notes }}"
  vars:
    verify_notes: "{{ query('vars', *query('varnames', '^(config|gateway|verify)_result$')) | map(attribute='notes') | flatten }}"
  when: verify_notes | length > 0
