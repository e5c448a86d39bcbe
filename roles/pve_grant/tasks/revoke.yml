---
- name: Remove the sudo rule, its checks and the key. The log stays
  ansible.builtin.file:
    path: "{{ item }}"
    state: absent
  loop:
    - "{{ pve_grant_account.sudoers_file }}"
    - "{{ pve_grant_account.pam_file }}"
    - "{{ pve_grant_account.logrotate_file }}"
    - "{{ pve_grant_account.cron_file }}"
    - "{{ pve_grant_account.home }}"

- name: Remove the account
  ansible.builtin.user:
    name: "{{ pve_grant_account.user }}"
    state: absent
    force: true

- name: Say which snapshots stay
  ansible.builtin.include_tasks: left.yml
  vars:
    pve_grant_left_by: ["{{ pve_grant_account.user }}"]
