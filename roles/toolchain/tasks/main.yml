---
- name: The tools
  hermes_host.agent.resources:
    list:
      - name: Install the tools' Debian packages
        packages:
          id: toolchain
          names: "{{ desired.toolchain.tools | map('extract', toolchain_packages) | flatten + desired.toolchain.packages }}"

      - name: Install tofu, fj, tirith and Swamp from their vendors' archives
        archives:
          programs: "{{ desired.toolchain.archives }}"

      - name: Install agent-browser and OpenCode from npm
        npm:
          id: npm-tools
          packages: "{{ desired.toolchain.npm }}"

      - name: Link the tools' commands
        links:
          id: toolchain
          commands:
            fd: "{{ '/usr/bin/fdfind' if 'fd' in desired.toolchain.tools else none }}"
            opencode: "{{ '/usr/local/bin/hermesctl' if 'opencode' in desired.toolchain.tools else none }}"  # our wrapper

      - name: Install the packages from PyPI and npm
        own_packages:
          pip: "{{ desired.toolchain.own.pip }}"
          npm: "{{ desired.toolchain.own.npm }}"

      - name: Set the time zone and the daily updates
        system:
          timezone: "{{ desired.toolchain.timezone }}"
          security_updates: "{{ 'security_updates' in desired.toolchain.tools }}"

      - name: Install Docker, if it is the agent's sandbox
        docker:
          sandbox: "{{ desired.toolchain.sandbox }}"
          packages: [docker.io, docker-cli]

      - name: Keep OpenCode's settings for its wrapper
        record:
          id: toolchain
          value: "{{ desired.toolchain }}"
  vars:
    toolchain_packages:  # by tool
      ansible: [ansible-core]
      browser: [chromium, fonts-liberation, nodejs, npm]
      fd: [fd-find]
      ffmpeg: [ffmpeg]
      fj: [libssl3t64, zlib1g]
      jq: [jq]
      node: [nodejs, npm]
      opencode: [nodejs, npm, ripgrep]
      ripgrep: [ripgrep]
      security_updates: [unattended-upgrades]
      timezone: [tzdata]
      tirith: []
      tofu: []
