---
- name: Look for guests that are privileged, or the agent's own
  ansible.builtin.command:
    argv: "{{ ['/usr/bin/python3', '-I', '-'] + pve_grant_wanted.to_check }}"
    stdin: "{{ lookup('ansible.builtin.file', 'check_guests.py') }}"
  register: pve_grant_guests
  check_mode: false
  changed_when: false
  failed_when: false

- name: Refuse them
  when: pve_grant_guests.rc != 0
  block:
    - name: Remove the sudo rule, which may name them already
      ansible.builtin.file:
        path: "{{ pve_grant_wanted.sudoers_file }}"
        state: absent

    - name: Say why
      ansible.builtin.fail:
        msg: "{{ pve_grant_guests.stdout or pve_grant_guests.stderr }}"

- name: Install sudo
  ansible.builtin.command:
    argv: [sh, -c, apt-get update -qq; apt-get install -qq sudo]  # without a subscription, one source fails to update
    creates: /usr/sbin/visudo

- name: Create the account
  ansible.builtin.user:
    name: "{{ pve_grant_wanted.user }}"
    home: "{{ pve_grant_wanted.home }}"
    create_home: false
    password: "*"
    shell: /bin/bash

- name: Create its home as root's, so that the agent can add no key
  ansible.builtin.file:
    path: "{{ pve_grant_wanted.home }}/.ssh"
    state: directory
    owner: root
    mode: "0755"

- name: Authorise the agent's key
  ansible.builtin.copy:
    content: "{{ pve_grant_wanted.authorized_keys }}"
    dest: "{{ pve_grant_wanted.home }}/.ssh/authorized_keys"
    owner: root
    mode: "0644"

- name: Install the check of the guests
  ansible.builtin.copy:
    src: check_guests.py
    dest: "{{ pve_grant_wanted.home }}/check_guests.py"
    owner: root
    mode: "0755"

- name: Have sudo run the check at each call
  ansible.builtin.copy:
    content: "{{ pve_grant_wanted.pam }}"
    dest: "{{ pve_grant_wanted.pam_file }}"
    owner: root
    mode: "0644"

- name: Write the sudo rule
  ansible.builtin.copy:
    content: "{{ pve_grant_wanted.sudoers }}"
    dest: "{{ pve_grant_wanted.sudoers_file }}"
    owner: root
    mode: "0440"
    validate: /usr/sbin/visudo -cf %s

- name: Ask sudo whether the rule is in effect
  ansible.builtin.command:
    argv: [sudo, --list, --other-user, "{{ pve_grant_wanted.user }}", /usr/sbin/pct, list]
  changed_when: false
