---
- name: Look for guests that are privileged, or the agent's own
  ansible.builtin.command:
    argv: "{{ ['/usr/bin/python3', '-I', '-'] + pve_grant_wanted.to_check }}"
    stdin: "{{ lookup('ansible.builtin.file', 'check_guests.py') }}"
  register: pve_grant_guests
  check_mode: false
  changed_when: false
  failed_when: false

- name: Test whether each guest can be snapshotted
  ansible.builtin.command:
    argv: >-
      {{ ['/usr/bin/python3', '-I', '-', 'test', ansible_check_mode | ternary('check', 'try'),
          pve_grant_wanted.user, pve_grant_wanted.pam_file] + pve_grant_wanted.to_snapshot }}
    stdin: "{{ pve_grant_wanted.snapshots_script }}"
  register: pve_grant_snapshots
  when: pve_grant_guests.rc == 0
  check_mode: false
  changed_when: false
  failed_when: false

- name: Refuse them
  vars:
    pve_grant_outcome: "{{ pve_grant_snapshots if pve_grant_guests.rc == 0 else pve_grant_guests }}"
  when: pve_grant_outcome.rc != 0
  block:
    - name: Remove the sudo rule, which may name them already
      ansible.builtin.file:
        path: "{{ pve_grant_wanted.sudoers_file }}"
        state: absent

    - name: Say why
      ansible.builtin.fail:
        msg: |-
          {{ pve_grant_outcome.stdout or pve_grant_outcome.stderr }}
          {{ 'A real run would leave' if ansible_check_mode else 'Until then, that leaves' }} the agent no sudo on this node.

- name: Install sudo and logrotate
  ansible.builtin.command:
    # Without a subscription, one source fails to update.
    argv: [sh, -c, apt-get update -qq; apt-get install -qq sudo logrotate]
    creates: "/usr/sbin/{{ item }}"
  loop: [visudo, logrotate]

- name: Create the account
  ansible.builtin.user:
    name: "{{ pve_grant_wanted.user }}"
    home: "{{ pve_grant_wanted.home }}"
    create_home: false
    password: "*"
    shell: /bin/bash

- name: Create its home and the folder of its log as root's, so that the agent can add no key and read no log
  ansible.builtin.file:
    path: "{{ item.path }}"
    state: directory
    owner: root
    mode: "{{ item.mode }}"
  loop:
    - {path: "{{ pve_grant_wanted.home }}/.ssh", mode: "0755"}
    - {path: "{{ pve_grant_wanted.log_file | dirname }}", mode: "0700"}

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

- name: Install the script that takes snapshots, and have cron prune them
  ansible.builtin.copy:
    content: "{{ item.content }}"
    dest: "{{ item.dest }}"
    owner: root
    mode: "0755"
  loop:
    - {content: "{{ pve_grant_wanted.snapshots_script }}", dest: "{{ pve_grant_wanted.home }}/guest_snapshots.py"}
    - {content: "{{ pve_grant_wanted.cron }}", dest: "{{ pve_grant_wanted.cron_file }}"}
  loop_control: {label: "{{ item.dest }}"}
  when: pve_grant_wanted.to_snapshot | length > 0

- name: Have sudo run both scripts at each call
  ansible.builtin.copy:
    content: "{{ pve_grant_wanted.pam }}"
    dest: "{{ pve_grant_wanted.pam_file }}"
    owner: root
    mode: "0644"

- name: Remove what takes and prunes snapshots if no guest gets any
  ansible.builtin.file:
    path: "{{ item }}"
    state: absent
  loop: ["{{ pve_grant_wanted.cron_file }}", "{{ pve_grant_wanted.home }}/guest_snapshots.py"]
  when: pve_grant_wanted.to_snapshot | length == 0

- name: Bound sudo's log of the account
  ansible.builtin.copy:
    content: "{{ pve_grant_wanted.logrotate }}"
    dest: "{{ pve_grant_wanted.logrotate_file }}"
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

- name: Say from where the key works
  ansible.builtin.debug:
    msg: "{{ pve_grant_wanted.note_on_the_key }}"

- name: Say which snapshots stay
  ansible.builtin.include_tasks: left.yml
  vars:
    pve_grant_left_by: "{{ [pve_grant_wanted.user] + pve_grant_wanted.to_snapshot }}"
