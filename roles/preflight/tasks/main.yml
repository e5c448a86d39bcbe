---
- name: Check the declaration  # noqa: var-naming
  hermes_host.agent.declaration:
  register: desired
  any_errors_fatal: true

- name: Set the variables of the connection  # noqa: var-naming
  ansible.builtin.set_fact:
    "{{ item.key }}": "{{ item.value }}"
  loop: "{{ desired.implied | dict2items }}"

- name: Install Python and the libraries of hermesctl
  ansible.builtin.raw: >-
    env {{ desired.environment }}
    /bin/sh -c {{ lookup('file', 'python.sh') | quote }} - {{ desired.is_check | lower }} {{ desired.servers_for }}
  register: preflight_python
  check_mode: false
  changed_when: "'python=installed' in preflight_python.stdout"
