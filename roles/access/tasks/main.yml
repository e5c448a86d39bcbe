---
- name: Install OpenSSH
  hermes_host.agent.packages:
    id: access
    names: "{{ ['openssh-client'] + (['openssh-server'] if desired.access.inbound else []) }}"

- name: Write the agent's SSH aliases and their host keys
  hermes_host.agent.files:
    id: ssh-client
    content:
      /etc/ssh/ssh_config.d/hermes-host.conf: "{{ lookup('ansible.builtin.template', 'ssh_config.j2') }}"
      /etc/ssh/hermes-host.known_hosts: "{{ lookup('ansible.builtin.template', 'known_hosts.j2') or none }}"

- name: Make the agent's SSH key
  hermes_host.agent.ssh_key:

- name: Set the name on the agent's commits
  hermes_host.agent.git_identity:
    name: "{{ desired.access.git.name }}"
    email: "{{ desired.access.git.email }}"

- name: Log fj in to the forge
  hermes_host.agent.forgejo_login:
    login: "{{ desired.access.forgejo }}"

- name: Say who may log in
  hermes_host.agent.sshd:
    inbound: "{{ desired.access.inbound }}"
    root_keys: "{{ desired.access.root_keys }}"
    # `hermes-host up` and `diff` find these in OpenTofu's state.
    former_root_keys: "{{ former_root_keys_by_host[inventory_hostname] | default([]) }}"
    settings: "{{ lookup('ansible.builtin.template', 'sshd_config.j2') }}"
