---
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
