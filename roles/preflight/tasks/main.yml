---
- name: Check the declaration  # noqa: var-naming
  hermes_host.agent.declaration:
  register: desired
  any_errors_fatal: true

- name: Settle the way to the host  # noqa: var-naming
  ansible.builtin.set_fact:
    "{{ item.key }}": "{{ item.value }}"
  loop: "{{ desired.implied | dict2items }}"

- name: Look for Python
  ansible.builtin.raw: test -x /usr/bin/python3
  register: preflight_python
  check_mode: false
  changed_when: preflight_python.rc != 0
  failed_when: preflight_python.rc not in [0, 1]

- name: Install Python
  ansible.builtin.raw: >-
    /bin/sh -c 'apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends python3'
  when: preflight_python.rc != 0
  changed_when: true

- name: Say that a real run would install Python
  ansible.builtin.debug:
    msg: [This host has no Python to look with. A real run would install Python first.]
  when: preflight_python.rc != 0 and ansible_check_mode

- name: Survey the host
  hermes_host.agent.survey:
  when: preflight_python.rc == 0 or not ansible_check_mode

- name: Shut out those who lose their access
  hermes_host.agent.withdraw:
    env: "{{ desired.config.env }}"
    managed: "{{ desired.config.managed }}"
    home: "{{ desired.config.home }}"
    unnamed_secrets: "{{ desired.unnamed_secrets }}"

# A fresh host has no Hermes to ask yet. There the role config does it.
- name: Prove new packages, models, keys and bot tokens
  hermes_host.agent.prove:
    config: "{{ desired.config }}"
    release: "{{ desired.hermes }}"
    packages: "{{ desired.toolchain.own }}"
  when: not ansible_facts.converge.is_fresh

# Whichever roles follow, the host's own commands must be able to read what they write.
- name: Update hermesctl
  hermes_host.agent.program:
  when: not ansible_facts.converge.is_fresh
