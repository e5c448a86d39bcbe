---
- name: Check the declaration
  hermes_host.agent.converge:
    step: declaration
  register: preflight_declaration
  any_errors_fatal: true

- name: Settle the way to the host  # noqa: var-naming
  ansible.builtin.set_fact:
    "{{ item.key }}": "{{ item.value }}"
  loop: "{{ preflight_declaration.implied | dict2items }}"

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

- name: Survey the host
  hermes_host.agent.converge:
    step: survey
  register: preflight_survey
  when: preflight_python.rc == 0 or not ansible_check_mode

- name: Say what a fresh host would get
  ansible.builtin.debug:
    msg: "{{ ['This host is fresh, so the check ends here. A real run would:']
      + preflight_survey.changes | default(['install Python, and then all that is declared']) }}"
  when: ansible_check_mode and preflight_survey.fresh | default(true)

- name: End the check of a fresh host
  ansible.builtin.meta: end_host
  when: ansible_check_mode and preflight_survey.fresh | default(true)

- name: Shut out those who lose their access
  hermes_host.agent.converge:
    step: withdraw
  when: not preflight_survey.fresh
