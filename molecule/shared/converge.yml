---
- name: Converge
  ansible.builtin.import_playbook: hermes_host.agent.site
