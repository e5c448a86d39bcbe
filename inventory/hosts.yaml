---
# An example with reserved addresses. `hermes-host init DIR` starts an inventory of your own, with a vault.
hermes_hosts:
  hosts:
    hermes:
      lxc: {node: corvus, vmid: 209, cores: 4, memory: 8192, disk: 30, ip: dhcp}
      ansible_connection: hermes_host.agent.pct
      ansible_host: 192.0.2.2  # the node
      hermes_version: 0.21.5
      hermes_posture: personal
      hermes_models:
        - {provider: openai-codex, model: gpt-6-luna}
        - {provider: openrouter, model: deepseek/deepseek-v4-pro}
      hermes_chat:
        discord: {owners: ["100000000000000001"], home_channel: "100000000000000002"}
      hermes_mcp_servers: {playwright: {}, context7: {}}
      hermes_secrets:
        DISCORD_BOT_TOKEN: "{{ vault_discord_token }}"
        OPENROUTER_API_KEY: "{{ vault_openrouter_key }}"
