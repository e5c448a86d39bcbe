---
- name: The backups
  hermes_host.agent.resources:
    list:
      # The role gateway writes the timer, with the other units.
      - name: Open the repository of the backups
        backup:
          backup: "{{ desired.backup }}"
          has_another: "{{ desired.has_a_proxmox_backup }}"
          packages: "{{ ['restic'] + backup_helpers.get(desired.backup_backend, []) if desired.backup else [] }}"
  vars:
    backup_helpers: {sftp: [openssh-client], rclone: [rclone]}
