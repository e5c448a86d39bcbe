# yaml-language-server: $schema=../hosts.schema.json
---
hermes_hosts:
  hosts:
    hermes:
      ansible_host: 192.0.2.10  # change: a Debian 13 machine that lets you in as root over SSH
      # Or, in place of that line, a container for `hermes-host up` to create on Proxmox:
      # lxc: {node: pve, vmid: 209, ip: dhcp, ssh_keys: ["ssh-ed25519 AAAA..."]}

      hermes_version: NEW_HOSTS_RELEASE
      hermes_posture: personal  # a dangerous command needs approval, by a model or by you

      hermes_models:  # the primary, then the fallbacks in order
        - {provider: openrouter, model: deepseek/deepseek-v4-pro}
        # - {provider: openai-codex, model: gpt-6-luna}  # the run prints the login command
        # - {provider: lab, model: qwen3, base_url: "http://192.0.2.20:8000/v1"}

      hermes_chat:  # change: your numeric user id. Everyone else is ignored
        telegram: {owners: ["1"]}
        # discord: {owners: ["100000000000000001"], home_channel: "100000000000000002"}

      hermes_mcp_servers:
        # playwright: {}  # a browser
        # context7: {}  # documentation of libraries

      hermes_tools:
        security_updates: true
        # pip: [humanize==4.12.3]
      # hermes_timezone: Europe/Oslo

      hermes_broker: {}  # the agent can use the keys below, and cannot read them

      hermes_secrets:  # the values are in group_vars/hermes_hosts/vault.yaml
        OPENROUTER_API_KEY: "{{ vault_openrouter_key }}"
        TELEGRAM_BOT_TOKEN: "{{ vault_telegram_token }}"
