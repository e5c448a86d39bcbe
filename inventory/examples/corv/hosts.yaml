---
# The reference agent: it runs the lab, and asks nobody first. Addresses, ids and keys here are examples.
hermes_hosts:
  hosts:
    hermes:
      lxc: {node: corvus, vmid: 209, cores: 4, memory: 8192, disk: 30, ip: dhcp, backup_storage: local}
      ansible_connection: hermes_host.agent.pct
      ansible_host: 192.0.2.2
      ansible_user: ops

      hermes_version: 0.21.5
      hermes_posture: autonomous
      hermes_models:
        - {provider: openai-codex, model: gpt-6-luna}
        - {provider: opencode-go, model: kimi-k3}
        - {provider: opencode-go, model: glm-5.3}
        - {provider: opencode-go, model: qwen3.8-max}
        - {provider: openrouter, model: deepseek/deepseek-v4-pro}
      hermes_broken_models:
        - {provider: opencode-go, model: deepseek-v4-pro, reason: requires Global regions}
      hermes_chat:
        discord: {owners: ["100000000000000001"], home_channel: "100000000000000002"}
      hermes_mcp_servers: {playwright: {}, context7: {}}
      hermes_opencode: {model: kimi-k3}

      hermes_brain: {repo: "forge:me/hermes-config.git"}
      hermes_repos:
        homelab-wiki: "forge:me/homelab-wiki.git"
      hermes_cron:
        disk-space:
          schedule: every 6h
          script: df --output=pcent,target / | awk '$1+0 > 85'
        morning:
          schedule: 0 7 * * 1-5
          skills: [homelab]
          prompt: List the guests that are stopped and the backups that failed. Change nothing.

      hermes_ssh:
        inbound: "off"
        git_email: hermes@lab.example
        forgejo: {url: "https://forge.example"}
        hosts:
          corvus: {host: 192.0.2.2, host_key: ssh-ed25519 AAAAexample}
          pica: {host: 192.0.2.3, host_key: ssh-ed25519 AAAAexample}
          docker: {host: 192.0.2.20, host_key: ssh-ed25519 AAAAexample}
          forge: {host: forge.example, user: git, host_key: ssh-ed25519 AAAAexample}

      hermes_secrets:
        DISCORD_BOT_TOKEN: "{{ vault_discord_token }}"
        OPENCODE_GO_API_KEY: "{{ vault_opencode_key }}"
        OPENROUTER_API_KEY: "{{ vault_openrouter_key }}"
        PROXMOX_TOKEN: "{{ vault_proxmox_audit_token }}"
        FORGEJO_TOKEN: "{{ vault_forgejo_token }}"
        KOMODO_TOKEN: "{{ vault_komodo_token }}"

pve_nodes:  # for the playbook pve_grant
  hosts:
    corvus: {ansible_host: 192.0.2.2}
    pica: {ansible_host: 192.0.2.3}
  vars:
    pve_grant: {key: ssh-ed25519 AAAAexample, guests: [208]}
