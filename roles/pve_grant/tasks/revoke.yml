---
- name: Remove the sudo rule, its check and the key
  ansible.builtin.file:
    path: "{{ item }}"
    state: absent
  loop: ["{{ pve_grant_wanted.sudoers_file }}", "{{ pve_grant_wanted.pam_file }}", "{{ pve_grant_wanted.home }}"]

- name: Remove the account
  ansible.builtin.user:
    name: "{{ pve_grant_wanted.user }}"
    state: absent
    force: true
