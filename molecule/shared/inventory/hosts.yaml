---
hermes_hosts:
  vars:
    ansible_host: molecule-{{ lookup('env', 'MOLECULE_SCENARIO_NAME') }}
    ansible_ssh_common_args: -F /var/cache/hermes-host/containers/{{ ansible_host }}/ssh_config
