---
- name: List the accounts
  ansible.builtin.command:
    argv: [cat, /etc/passwd]
  register: pve_grant_passwd
  check_mode: false
  changed_when: false

- name: List the keys of earlier grants
  ansible.builtin.command:
    argv: [grep, --recursive, --no-messages, --include=authorized_keys, ., /var/lib/hermes-grant]
  register: pve_grant_keys
  check_mode: false
  changed_when: false
  failed_when: pve_grant_keys.rc not in [0, 1, 2]

- name: Check the grant
  hermes_host.agent.compile_grant:
    passwd: "{{ pve_grant_passwd.stdout }}"
    keys: "{{ pve_grant_keys.stdout }}"
  register: pve_grant_wanted

- name: Look up the account
  ansible.builtin.command:
    argv: [getent, passwd, "{{ pve_grant_wanted.user }}"]
  register: pve_grant_namesake
  when: pve_grant_wanted.user is defined
  check_mode: false
  changed_when: false
  failed_when: pve_grant_namesake.rc not in [0, 2]

- name: Leave an account of another purpose alone
  ansible.builtin.fail:
    msg: "pve_grant.user: {{ pve_grant_wanted.user }} exists already, and not for this grant. Choose another name."
  when: pve_grant_namesake.rc | default(2) == 0 and pve_grant_namesake.stdout.split(':')[5] != pve_grant_wanted.home

- name: Revoke what is no longer granted
  ansible.builtin.include_tasks: revoke.yml
  loop: "{{ pve_grant_wanted.to_revoke }}"
  loop_control: {loop_var: pve_grant_account, label: "{{ pve_grant_account.user }}"}

- name: Grant
  ansible.builtin.include_tasks: grant.yml
  when: pve_grant_wanted.is_granted
