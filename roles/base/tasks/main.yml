---
- name: Create the agent's user
  ansible.builtin.user: &account
    name: hermes
    comment: Hermes agent
    home: /home/hermes
    shell: /bin/bash
    umask: "077"
  vars:
    base_account: *account
  when:
    - ansible_facts.converge.is_surveyed | default(false)  # not in the check of a host that has no Python
    # The survey has seen the user, which saves a round trip. The umask counts only while the home is made.
    - ansible_facts.converge.account | combine(dict(umask=base_account.umask)) != base_account

- name: Set up a fresh host, with its installs side by side
  hermes_host.agent.head_start:
  when: ansible_facts.converge.is_fresh | default(false) and not ansible_check_mode

- name: Install the base packages
  hermes_host.agent.packages:
    id: base
    names:
      - ca-certificates
      - curl
      - git
      - procps
      - python3-dotenv
      - python3-venv
      - python3-yaml

- name: Install hermesctl
  hermes_host.agent.program:

- name: Link the other names of hermesctl
  hermes_host.agent.links:
    id: base
    commands:
      hermes: /usr/local/bin/hermesctl
      switch-model: /usr/local/bin/hermesctl
