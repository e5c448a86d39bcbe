---
- name: Check the grant
  hermes_host.agent.compile_grant:
  register: pve_grant_wanted

- name: Look up the account
  ansible.builtin.command:
    argv: [getent, passwd, "{{ pve_grant_wanted.user }}"]
  register: pve_grant_account
  check_mode: false
  changed_when: false
  failed_when: pve_grant_account.rc not in [0, 2]

- name: Leave an account of another purpose alone
  ansible.builtin.fail:
    msg: "pve_grant.user: {{ pve_grant_wanted.user }} exists already, and not for this grant. Choose another name."
  when: pve_grant_account.rc == 0 and pve_grant_account.stdout.split(':')[5] != pve_grant_wanted.home

- name: Grant or revoke
  ansible.builtin.include_tasks: "{{ 'revoke.yml' if pve_grant_wanted.revoked else 'grant.yml' }}"
