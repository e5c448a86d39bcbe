---
- name: Look for snapshots that nothing prunes any more
  ansible.builtin.command:
    argv: "{{ ['/usr/bin/python3', '-I', '-', 'left'] + pve_grant_left_by }}"
    stdin: "{{ pve_grant_wanted.snapshots_script }}"
  register: pve_grant_left
  check_mode: false
  changed_when: false

- name: Name them
  ansible.builtin.debug:
    msg: "{{ pve_grant_left.stdout_lines }}"
  when: pve_grant_left.stdout | length > 0
