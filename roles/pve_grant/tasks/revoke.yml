---
- name: Remove the sudo rule, its check and the key
  ansible.builtin.file:
    path: "{{ item }}"
    state: absent
  loop: ["{{ pve_grant_account.sudoers_file }}", "{{ pve_grant_account.pam_file }}", "{{ pve_grant_account.home }}"]

- name: Remove the account
  ansible.builtin.user:
    name: "{{ pve_grant_account.user }}"
    state: absent
    force: true
