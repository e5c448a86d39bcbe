---
- name: The agent's way into the lab, and who may log in
  hermes_host.agent.resources:
    list:
      - name: Install OpenSSH
        packages:
          id: access
          names: "{{ ['openssh-client'] + (['openssh-server'] if desired.access.inbound else []) }}"

      - name: Write the agent's SSH aliases and their host keys
        files:
          id: ssh-client
          content:
            /etc/ssh/ssh_config.d/hermes-host.conf: "{{ lookup('template', 'ssh_config.j2') }}"
            /etc/ssh/hermes-host.known_hosts: "{{ lookup('template', 'known_hosts.j2') or none }}"

      - name: Make the agent's SSH key
        ssh_key: {}

      - name: Set the name on the agent's commits
        git_identity:
          name: "{{ desired.access.git.name }}"
          email: "{{ desired.access.git.email }}"

      - name: Log fj in to the forge
        forgejo_login:
          login: "{{ desired.access.forgejo }}"

      - name: Say who may log in
        sshd:
          inbound: "{{ desired.access.inbound }}"
          root_keys: "{{ desired.access.root_keys }}"
          # `hermes-host up` and `diff` find these in OpenTofu's state.
          former_root_keys: "{{ former_root_keys_by_host[inventory_hostname] | default([]) }}"
          settings: "{{ lookup('template', 'sshd_config.j2') }}"
