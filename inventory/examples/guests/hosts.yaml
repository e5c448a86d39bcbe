---
# A bot to share with friends. It holds no lab credentials: those belong to another host.
hermes_hosts:
  hosts:
    hermes-guests:
      lxc: {node: corvus, vmid: 210, ip: dhcp}
      ansible_connection: hermes_host.agent.pct
      ansible_host: 192.0.2.2

      hermes_version: 0.19.0
      hermes_posture: guests
      hermes_models:
        - {provider: openrouter, model: deepseek/deepseek-v4-pro}
      hermes_chat:
        discord:
          owners: ["100000000000000001"]
          guests: ["100000000000000011", "100000000000000012"]
          home_channel: "100000000000000002"
      hermes_tools: {node: false, ffmpeg: false, ansible: false, tofu: false, fj: false}
      hermes_secrets:
        DISCORD_BOT_TOKEN: "{{ vault_guests_discord_token }}"
        OPENROUTER_API_KEY: "{{ vault_guests_openrouter_key }}"
