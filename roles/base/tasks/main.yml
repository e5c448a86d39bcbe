---
- name: The user, the base packages and hermesctl
  hermes_host.agent.resources:
    list:
      - name: Create the agent's user
        user:
          comment: Hermes agent
          shell: /bin/bash

      - name: Install the base packages
        packages:
          id: base
          names:
            - ca-certificates
            - curl
            - git
            - procps
            - python3-dotenv
            - python3-venv
            - python3-yaml

      - name: Trust the CAs
        trusted_cas:
          certificates: "{{ desired.trusted_cas }}"

      - name: Install hermesctl
        program: {}

      - name: Link the other names of hermesctl
        links:
          id: base
          commands:
            hermes: /usr/local/bin/hermesctl
            switch-model: /usr/local/bin/hermesctl
